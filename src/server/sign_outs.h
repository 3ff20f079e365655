// The sessions that have been signed out of, at this server or at another of its store.
#pragma once

#include <mutex>

#include "server/store.h"

namespace hotprobe::server {

class SignOuts {
 public:
  explicit SignOuts(Store& store) : store_(store) {}

  // It holds here even if the store fails.
  Result<> add(uint64_t id, int64_t expiry_s);
  // Fails if the store cannot say.
  Result<bool> has(uint64_t id, int64_t now_s);

 private:
  Store& store_;
  std::mutex mutex_;
  std::map<uint64_t, int64_t> own_;  // their expiries
  Result<std::set<uint64_t>> stored_;
  Deadline next_reading_ = Deadline::after(0);
};

}  // namespace hotprobe::server

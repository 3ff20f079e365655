// Calls come in bursts that are faster than they can be saved, and what waits in a ring takes memory of the
// target's. So a thread empties the rings into memory of ours.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "php/trace/shared_file.h"

namespace hotprobe::php::trace {

class Backlog {
 public:
  static constexpr size_t kBatchBytes = 128 << 10;

  // With 0 bytes there is no thread, and records wait in their ring.
  explicit Backlog(size_t most_bytes);

  // A file must be removed before it goes.
  void add(SharedFile& file);
  void remove(SharedFile& file);

  // The oldest records, about kBatchBytes at most: empty if there are none, and nothing if the ring is
  // damaged.
  std::optional<std::string> next(SharedFile& file);
  size_t waiting_bytes(SharedFile& file);

 private:
  struct Queue {
    std::deque<std::string> batches;
    size_t bytes = 0;
  };

  // False if no ring has more to give.
  bool collect();

  size_t most_bytes_;
  std::mutex mutex_;
  std::map<SharedFile*, Queue> queues_;
  size_t bytes_ = 0;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace hotprobe::php::trace

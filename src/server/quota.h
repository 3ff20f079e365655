// Bounds how many different things, such as series, a service has lately used. Each service has a limit of
// its own, so one that makes up new ones without end takes nothing from the others.
#pragma once

#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

namespace hotprobe::server {

// Any number of threads may use it.
class Quota {
 public:
  struct Rule {
    size_t each = 0;
    size_t all = 0;        // bounds the memory
    int64_t memory_s = 0;  // a key that is unused for so long gives up its place
  };
  explicit Quota(Rule rule) : rule_(rule) {}

  // Takes all of the keys, or none. No key comes twice.
  bool admit(const std::string& service, std::span<const uint64_t> keys, int64_t now_s);
  size_t size() const;

 private:
  using LastUses = std::unordered_map<uint64_t, int64_t>;
  void sweep(int64_t now_s);

  Rule rule_;
  mutable std::mutex mutex_;
  std::unordered_map<std::string, LastUses> services_;
  size_t size_ = 0;
  int64_t next_sweep_s_ = 0;
};

}  // namespace hotprobe::server

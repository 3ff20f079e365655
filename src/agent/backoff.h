#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

namespace hotprobe::agent {

// Waits that double, each shortened by chance by up to a half, so that a fleet does not come back all at
// once.
class Backoff {
 public:
  Backoff(int64_t first_ns, int64_t longest_ns) : first_ns_(first_ns), longest_ns_(longest_ns) {}

  int64_t next_ns() {
    thread_local std::minstd_rand random(std::random_device{}());
    last_ns_ = std::clamp(2 * last_ns_, first_ns_, longest_ns_);
    return std::uniform_int_distribution<int64_t>(last_ns_ / 2, last_ns_)(random);
  }
  void reset() { last_ns_ = 0; }

 private:
  int64_t first_ns_;
  int64_t longest_ns_;
  int64_t last_ns_ = 0;
};

}  // namespace hotprobe::agent

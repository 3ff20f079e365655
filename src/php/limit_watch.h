// Follows one request that nears memory_limit. PHP frees the heap and the error as soon as the request has
// died, so this looks every millisecond, and finds out beforehand what holds the memory. It pauses nothing.
#pragma once

#include <atomic>
#include <future>
#include <thread>

#include "php/heap_copy.h"

namespace hotprobe::php {

class LimitWatch {
 public:
  struct Death {
    int64_t time_ns = 0;
    std::string error;
    std::vector<std::string> evidence;
  };

  // It goes on until the request has ended, and copies no heap below `known_bytes`.
  LimitWatch(pid_t pid, const HeapOwner& owner, uint64_t limit_bytes, uint64_t known_bytes);

  bool is_over() const { return is_over_; }
  // It has not grown for a while.
  bool is_steady() const;
  // These two end it.
  std::optional<Death> take_death();
  uint64_t highest_bytes();

 private:
  void run(const std::stop_token& stop);
  // False if the request has ended.
  bool look(Snapshot& snapshot);
  void begin_analysis(uint64_t bytes);
  void await_analysis();

  const pid_t pid_;
  const HeapOwner owner_;
  const uint64_t limit_bytes_;
  const uint64_t known_bytes_;
  uint64_t highest_bytes_ = 0;
  uint64_t analysed_bytes_ = 0;
  std::atomic<int64_t> grew_ns_;
  std::vector<std::string> holders_;
  std::future<std::vector<std::string>> analysis_;
  std::optional<Death> death_;
  std::atomic<bool> is_over_ = false;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace hotprobe::php

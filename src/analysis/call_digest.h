#pragma once

#include <map>
#include <memory>

#include "profile/recording.h"

namespace hotprobe::analysis {

// Shrinks a recording of calls for the formats that are built in memory. The time in each stack stays exact.
// Of the calls, it keeps the longest; a caller is at least as long as its callee, so they still nest.
class CallDigest {
 public:
  static constexpr size_t kMaxPageCalls = 200'000;  // what a browser still opens in a few seconds

  explicit CallDigest(size_t most_calls) : most_calls_(most_calls) {}

  // The chunk without its calls. Once there are too many, its samples lose their order within short windows.
  profile::Recording add(const profile::Recording& chunk);
  // A last chunk, with the calls that are kept.
  profile::Recording finish();

 private:
  struct Kept {
    uint64_t number = 0;
    profile::Span span;  // its thread is one of last_
    std::shared_ptr<const profile::Labels> attributes;

    int64_t length_ns() const { return span.end_ns - span.start_ns; }
    bool operator<(const Kept& other) const;
  };

  std::vector<profile::ThreadIndex> keep_threads(const profile::Recording& chunk);
  void keep_calls(const profile::Recording& chunk);

  size_t most_calls_;
  uint64_t calls_ = 0;
  std::vector<Kept> kept_;  // a heap, with the first to go on top
  profile::Recording last_;
  std::map<std::pair<uint32_t, uint64_t>, profile::ThreadIndex> threads_;  // by process and id
};

}  // namespace hotprobe::analysis

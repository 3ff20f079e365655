#pragma once

#include <set>

#include "formats/output.h"

namespace hotprobe::formats {

// A recording of calls in the Trace Event Format, chunk by chunk, so that memory stays flat. Its spans say
// all that its samples do.
class ChromeCallWriter {
 public:
  Result<> add(const profile::Recording& chunk, const Sink& sink);
  // After at least one chunk.
  Result<> finish(const Sink& sink) const;

 private:
  struct Lane {
    uint64_t tid = 0;
    std::string title;
  };

  std::optional<int64_t> origin_ns_;
  uint64_t pid_ = 1;
  std::map<std::pair<uint32_t, uint64_t>, Lane> lanes_;  // by pid and the thread's own id
  std::set<uint64_t> taken_tids_{0};
};

}  // namespace hotprobe::formats

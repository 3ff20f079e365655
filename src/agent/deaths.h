#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/found.h"
#include "base/clock.h"

namespace hotprobe::agent {

// Remembers which programs died while they were profiled. Nobody can tell whether the profiler was the cause,
// so one that keeps doing it is left alone.
class Deaths {
 public:
  static constexpr size_t kTolerated = 3;
  static constexpr int64_t kWithinNs = 3600 * kSecond;
  static constexpr int64_t kPauseNs = 6 * kWithinNs;

  void note(const Found& found, int64_t started_ns, int64_t now_ns);
  // Until when it is to be left alone.
  std::optional<int64_t> paused_until(const Found& found, int64_t now_ns) const;

 private:
  std::map<std::string, std::vector<int64_t>> times_;
};

}  // namespace hotprobe::agent

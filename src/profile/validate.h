// What every Recording that comes from a file has been checked for, so that no view needs to.
#pragma once

#include <array>

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::profile {

constexpr size_t kEventCount = static_cast<size_t>(Event::exception) + 1;
constexpr uint32_t kMaxStackDepth = 16'384;
// Bounds times, and the sum of each event's weights, so that adding two of them cannot overflow.
constexpr int64_t kMaxQuantity = (int64_t{1} << 62) - 1;

// Checks the chunks of one file: every index, enum and time, and the sums over all of them.
class Validator {
 public:
  Result<> check(const Recording& chunk);

 private:
  Result<> check_samples(const Recording& chunk);
  Result<> check_totals(const Recording& chunk);

  std::array<int64_t, kEventCount> weights_{};
  int64_t usage_ = 0;
  int64_t span_ns_ = 0;
};

}  // namespace hotprobe::profile

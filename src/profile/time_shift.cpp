#include "profile/time_shift.h"

#include <algorithm>

namespace hotprobe::profile {

void shift_times(Recording& chunk, int64_t by_ns) {
  const auto shift = [&](int64_t& time_ns) { time_ns = std::max<int64_t>(0, time_ns + by_ns); };
  const auto shift_range = [&](auto& item) {
    shift(item.start_ns);
    shift(item.end_ns);
  };
  shift_range(chunk);
  std::ranges::for_each(chunk.threads, shift_range);
  std::ranges::for_each(chunk.spans, shift_range);
  std::ranges::for_each(chunk.losses, shift_range);
  std::ranges::for_each(chunk.samples, shift, &Sample::time_ns);
  std::ranges::for_each(chunk.counters, shift, &Counter::time_ns);
}

}  // namespace hotprobe::profile

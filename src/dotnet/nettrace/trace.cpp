#include "dotnet/nettrace/trace.h"

#include <algorithm>

#include "base/clock.h"

namespace hotprobe::dotnet::nettrace {

int64_t TraceInfo::ns_since_start(int64_t ticks) const {
  constexpr __int128_t kLimit = int64_t{1} << 60;
  __int128_t elapsed = __int128_t{ticks} - start_ticks;
  if (ticks_per_second != kSecond) elapsed = elapsed * kSecond / ticks_per_second;
  return static_cast<int64_t>(std::clamp(elapsed, -kLimit, kLimit));
}

}  // namespace hotprobe::dotnet::nettrace

#include "capture/idle_cores.h"

#include <sched.h>

#include <utility>

#include "base/file.h"
#include "profile/memory.h"

namespace hotprobe::capture {

void IdleCores::tend(profile::Recording& chunk) {
  if (!next_.passed()) return;
  next_ = Deadline::after(period_ns_);
  cpu_set_t allowed;
  if (sched_getaffinity(pid_, sizeof allowed, &allowed) != 0) return;
  target::CoreTicks now;
  for (const auto& [core, idle, all] :
       target::parse_core_ticks(read_file("/proc/stat", 16 << 20).value_or(""))) {
    if (CPU_ISSET(core, &allowed)) now = {0, now.idle + idle, now.all + all};
  }
  const target::CoreTicks before = std::exchange(ticks_, now);
  if (before.all == 0 || now.all <= before.all || now.idle < before.idle) return;
  chunk.counters.push_back(
      {unix_ns(), std::string(profile::kIdleCoresCounter),
       static_cast<double>(now.idle - before.idle) / static_cast<double>(now.all - before.all)});
}

}  // namespace hotprobe::capture

// What the kernel's scheduler tells about a thread of another process.
#pragma once

#include <optional>

#include "target/process.h"

namespace hotprobe::target {

// Anyone may read these. Of a thread that is on a core, they are as of the last tick.
struct RunTimes {
  int64_t cpu_ns = 0;
  int64_t runnable_ns = 0;  // waiting for a core
  int64_t turns = 0;        // on a core
  bool operator==(const RunTimes&) const = default;
};
std::optional<RunTimes> parse_schedstat(std::string_view text);
std::optional<RunTimes> read_run_times(const Process& process, uint32_t thread);

struct Position {
  bool blocked = false;
  uint64_t sp = 0;  // these two only if it is blocked, and not on its way out
  uint64_t ip = 0;
};
std::optional<Position> parse_position(std::string_view syscall_text);
// It needs the rights of a debugger, but stops nothing.
Result<Position> read_position(const Process& process, uint32_t thread);

}  // namespace hotprobe::target

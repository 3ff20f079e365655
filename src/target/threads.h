#pragma once

#include <optional>
#include <string>
#include <vector>

#include "target/process.h"

namespace hotprobe::target {

struct Task {
  uint32_t id = 0;     // in our PID namespace
  uint32_t ns_id = 0;  // in the target's
  Stat stat;           // the name is cut to 15 bytes by the kernel
};

std::vector<uint32_t> list_task_ids(const Process& process);
std::optional<Task> read_task(const Process& process, uint32_t id);
std::optional<std::string> read_task_name(const Process& process, uint32_t id);
// Far cheaper than listing them.
size_t count_tasks(const Process& process);

// Paused with its container, or stopped by a signal.
bool is_held(const Process& process);

// What the kernel says that each thread is doing, equal ones grouped, a line for each group. It needs no help
// from the target, so it also works on one that is paused or hung.
std::string describe_kernel_states(const Process& process);

// For a target that is paused or hung: says which, and what each of its threads is doing.
Failure no_answer_from(const Process& process);

}  // namespace hotprobe::target

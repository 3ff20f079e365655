// Finds the processes that hotprobe can profile, also by the names that a user gives them.
#pragma once

#include <functional>

#include "runtime/subject.h"

namespace hotprobe::capture {

// Fails if there is no such process, we may not look at it, or no driver knows it.
Result<runtime::Subject> examine(runtime::Drivers drivers, pid_t pid);

// Calls `visit` for each one, and returns how many other processes we had no permission to look at.
size_t for_each_subject(runtime::Drivers drivers, const std::function<void(runtime::Subject)>& visit);

// "4711", "name/NAME" or "container/ID". It must mean exactly one process, or one master and its workers.
Result<runtime::Subject> find_subject(runtime::Drivers drivers, std::string_view name);

}  // namespace hotprobe::capture

// What `heap --json` prints.
#pragma once

#include "cli/views/heap_view.h"

namespace hotprobe::cli {

Result<> print_heap_json(const HeapReport& report);
// For a command that has paused the process, and then failed.
Result<> print_heap_failure_json(const Error& error, const dotnet::heap::Pause& pause);

}  // namespace hotprobe::cli

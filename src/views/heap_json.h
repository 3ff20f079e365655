// What `heap --json` prints.
#pragma once

#include "views/heap_view.h"

namespace hotprobe::views {

std::string heap_json(const files::HeapReport& report);
// For a command that has paused the process, and then failed.
std::string heap_failure_json(const Error& error, const dotnet::heap::Pause& pause);

}  // namespace hotprobe::views

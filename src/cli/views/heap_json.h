// What `heap --json` prints.
#pragma once

#include "cli/views/heap_view.h"

namespace hotprobe::cli {

Result<> print_heap_json(const HeapReport& report);

}  // namespace hotprobe::cli

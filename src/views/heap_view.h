// What `heap` prints.
#pragma once

#include "files/heap_report.h"

namespace hotprobe::views {

// A `limit` of 0 means the usual number of rows.
std::string heap_page(const files::HeapReport& report, size_t limit);

}  // namespace hotprobe::views

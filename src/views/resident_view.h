// The resident memory of a process, by its parts.
#pragma once

#include "profile/memory.h"
#include "views/json.h"
#include "views/page.h"

namespace hotprobe::views {

void add_resident_lines(Page& page, const profile::ResidentMemory& memory);
Json resident_json(const profile::ResidentMemory& memory);

}  // namespace hotprobe::views

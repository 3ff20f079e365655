#pragma once

#include <set>

#include "php/dump.h"

namespace hotprobe::php {

// The pools of this master that are not at their limit, by ThreadDump::pool. If all of Apache's workers are
// busy, it takes a second to tell.
std::set<std::string> find_growing_pools(const target::Process& master, const Runtime& runtime,
                                         std::span<const ThreadDump> workers);

}  // namespace hotprobe::php

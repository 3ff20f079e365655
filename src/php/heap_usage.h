#pragma once

#include "php/detect.h"
#include "php/layout.h"
#include "php/memory.h"
#include "runtime/dump.h"

namespace hotprobe::php {

// As memory_get_usage and its kin tell it. Nothing with USE_ZEND_ALLOC=0.
std::optional<runtime::HeapUsage> read_heap_usage(Snapshot& snapshot, const Layout& layout,
                                                  const Globals& globals);

}  // namespace hotprobe::php

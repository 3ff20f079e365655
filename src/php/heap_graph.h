#pragma once

#include "heap/graph.h"
#include "php/heap_copy.h"

namespace hotprobe::php {

// Every block that is in use is in one node, so the sizes add up to memory_get_usage().
//
// Values are followed by their types. What the engine and its extensions keep has no types that we know, so
// there every word that points into a block counts as a reference.
Result<heap::Graph> build_heap_graph(HeapCopy& copy);

}  // namespace hotprobe::php

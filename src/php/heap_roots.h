// The variables that keep a script's values alive, named as in its source.
#pragma once

#include "php/heap_copy.h"

namespace hotprobe::php {

struct NamedRoot {
  std::string name;    // "Desk::$seen", "$cache", "$rows in Report::build()", "static $memo in lookup()"
  uint64_t value = 0;  // the address of its zval
};

// Static properties, static and global variables, and those of the running calls. Only strings, arrays,
// objects, resources and references.
std::vector<NamedRoot> find_named_roots(HeapCopy& copy);

}  // namespace hotprobe::php

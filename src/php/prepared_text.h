#pragma once

#include "php/values.h"

namespace hotprobe::php {

// The text of the prepared statement of mysqli or pgsql that the top of the stack runs, if one of its nearest
// callers has prepared it too. `name` is the statement's in pgsql.
std::string prepared_text(const Stack& stack, std::string_view name, Snapshot& snapshot, const Layout& layout,
                          size_t limit);

}  // namespace hotprobe::php

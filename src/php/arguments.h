#pragma once

#include <string>
#include <vector>

#include "php/stack_reader.h"

namespace hotprobe::php {

// Each as short text: 42, "abc", array(3), Shop\Order. A parameter marked #[SensitiveParameter] is hidden.
std::vector<std::string> read_arguments(Snapshot& snapshot, const Layout& layout, const Call& call);

}  // namespace hotprobe::php

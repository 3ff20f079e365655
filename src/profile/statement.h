// A statement of SQL as it may be saved.
#pragma once

#include <string>
#include <string_view>

namespace hotprobe::profile {

// Has ? for each literal, one ? for a list of them, no comments and single spaces. A long one is cut. It errs
// towards hiding, since dialects differ in what ends a string.
std::string without_literals(std::string_view statement);

}  // namespace hotprobe::profile

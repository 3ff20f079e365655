#pragma once

#include <string>
#include <string_view>

namespace hotprobe::php::trace {

// The values of a record as PHP would spell them: `3, "abc", array(2), Cart#7`. Any bytes give valid UTF-8.
std::string render_values(std::string_view bytes);

}  // namespace hotprobe::php::trace

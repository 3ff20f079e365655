// A request's path as it may be saved.
#pragma once

#include <string>
#include <string_view>

namespace hotprobe::profile {

// Drops the query and replaces each segment that is an id, a token or an address: "/reset/{id}". Folding
// twice changes nothing.
std::string fold_path(std::string_view path);

}  // namespace hotprobe::profile

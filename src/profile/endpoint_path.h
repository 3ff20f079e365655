// A request's path as it may be saved.
#pragma once

#include <string>
#include <string_view>

namespace hotprobe::profile {

// Drops the query and replaces each segment that is an id, a token or an address: "/reset/{id}". Folding
// twice changes nothing.
std::string fold_path(std::string_view path);

// "host/path" with its ids folded, and without a port, a user or a query. Empty unless it is one of HTTP.
std::string host_and_path(std::string_view url);

}  // namespace hotprobe::profile

// Where the symbols that have been fetched from servers are kept.
#pragma once

#include <string>
#include <string_view>

namespace hotprobe::target {

// Below $XDG_CACHE_HOME, else ~/.cache.
std::string cached_symbols_path(std::string_view build_id);

}  // namespace hotprobe::target

#include "target/symbol_cache.h"

#include <fmt/format.h>

#include "base/environment.h"

namespace hotprobe::target {

std::string cached_symbols_path(std::string_view build_id) {
  std::string cache = environment_variable("XDG_CACHE_HOME");
  if (cache.empty()) cache = environment_variable("HOME") + "/.cache";
  return fmt::format("{}/hotprobe/symbols/{}.debug", cache, build_id);
}

}  // namespace hotprobe::target

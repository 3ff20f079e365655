// report --view events: how many events of each kind a file holds, or each of them.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace hotprobe::views {

struct EventsOptions {
  std::string filter;  // a part of the name, in any case
  bool list = false;
  bool json = false;
  std::optional<size_t> limit;  // of the text
};

Result<> print_events(const std::string& path, const EventsOptions& options);

}  // namespace hotprobe::views

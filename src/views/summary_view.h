// What `record` prints at its end, and `report` for a file.
#pragma once

#include "analysis/summary.h"
#include "base/result.h"

namespace hotprobe::views {

enum class View : uint8_t {
  summary,
  methods,
  threads,
  lifecycle,
  stacks,
  endpoints,
  requests,
  queries,
  locks,
  memory,
  gc,
  startup,
  events
};
constexpr std::array<std::string_view, 13> kViewNames{
    "summary", "methods", "threads", "lifecycle", "stacks",  "endpoints", "requests",
    "queries", "locks",   "memory",  "gc",        "startup", "events"};

struct ViewOptions {
  View view = View::summary;
  std::optional<profile::Event> event;
  bool include_idle = false;
  std::optional<size_t> limit;  // rows of each table; JSON has them all
  bool json = false;

  profile::Event method_event(const analysis::Summary& summary) const {
    return event.value_or(summary.default_event());
  }
  profile::Event stack_event(const analysis::Summary& summary) const {
    return event == profile::Event::cpu || event == profile::Event::wall ? *event
                                                                         : summary.default_stack_event();
  }
};

Result<> print_view(const analysis::Summary& summary, const ViewOptions& options);

inline Result<> print_summary(const analysis::Summary& summary, bool json) {
  return print_view(summary, {.json = json});
}

}  // namespace hotprobe::views

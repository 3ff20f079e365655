// What the page's chart needs beyond sums by the start of their profiles.
#pragma once

#include "server/queries.h"

namespace hotprobe::server {

constexpr std::string_view kByEndpoint = "endpoint";

struct ChartOptions {
  std::optional<int64_t> step_s;
  bool spreads = false;                 // a profile's weight is shared among the steps that it lasts into
  std::string by;                       // a label, or kByEndpoint; its heaviest values become parts
  std::optional<profile::Event> event;  // of the parts; by default the first that has any weight
};

Outcome<Chart> make_chart(Queries& queries, const Selector& selector, const ChartOptions& options);

}  // namespace hotprobe::server

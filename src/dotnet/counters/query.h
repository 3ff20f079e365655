// Which counters are wanted, and how a runtime is asked for them.
#pragma once

#include <string>
#include <vector>

#include "dotnet/ipc/tracing.h"

namespace hotprobe::dotnet::counters {

constexpr std::string_view kRuntimeSource = "System.Runtime";
constexpr std::string_view kMetricsProvider = "System.Diagnostics.Metrics";
constexpr std::string_view kSharedSession = "SHARED";

// An EventSource, a Meter, or both of one name.
struct Source {
  std::string name;
  bool event_counters_only = false;
  std::vector<std::string> counters;  // empty for all

  bool wants(std::string_view counter) const;
};

struct Query {
  std::vector<Source> sources;
  int interval_seconds = 1;
  // The runtime lets tools share its meters only if they agree on these and the interval.
  int most_time_series = 1000;
  int most_histograms = 10;
  std::string client;   // tells our errors from another tool's
  std::string session;  // kSharedSession from .NET 8; before that, the same as `client`

  // Gives the query an identity of its own.
  void address(int runtime_major);
  std::vector<ipc::Provider> providers() const;
};

// "System.Runtime[cpu-usage,working-set],EventCounters\Microsoft.AspNetCore.Hosting". A failure is a usage
// error.
Result<std::vector<Source>> parse_sources(std::string_view list);

}  // namespace hotprobe::dotnet::counters

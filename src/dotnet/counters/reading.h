#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hotprobe::dotnet::counters {

// One value of one time series. All text is valid UTF-8 but otherwise foreign.
struct Reading {
  int64_t time_ns = 0;  // Unix time, by the target's clock
  std::string source;
  std::string name;   // "cpu-usage", "dotnet.gc.collections"
  std::string title;  // an EventCounter's display name, and else the same as `name`
  std::string unit;
  std::string tags;      // "key=value,key=value"; a histogram's quantiles have "Percentile=95"
  bool is_rate = false;  // the value is the increase during the interval
  // The value is the change of a level since the session began. Nothing in the process knows the level
  // itself.
  bool is_relative = false;
  double interval_seconds = 0;
  double value = 0;
  std::optional<double> total;  // of a meter's rate, since the session began; from .NET 8

  // As dotnet-counters writes it: "Allocation Rate (B / 1 sec)[key=value;key=value]".
  std::string label() const;
};

// The columns of dotnet-counters.
constexpr std::string_view kCsvHeader = "Timestamp,Provider,Counter Name,Counter Type,Mean/Increment\n";
std::string csv_line(const Reading& reading);

// For people: "1,234,567", "12.35", "0.00042".
std::string format_value(double value);

}  // namespace hotprobe::dotnet::counters

#include "dotnet/counters/reading.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::dotnet::counters {
namespace {

// It stays one field of one line, and a spreadsheet does not take it for a formula.
std::string csv_field(std::string_view foreign) {
  std::string text = printable(foreign);
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

std::string Reading::label() const {
  std::string text = title;
  if (is_rate) {
    text += fmt::format(" ({} / {:g} sec)", unit.empty() ? "Count" : unit, interval_seconds);
  } else if (is_relative) {
    text += fmt::format(" ({} since start)", unit.empty() ? "change" : "change in " + unit);
  } else if (!unit.empty()) {
    text += fmt::format(" ({})", unit);
  }
  if (tags.empty()) return text;
  std::string list = tags;
  std::ranges::replace(list, ',', ';');
  return fmt::format("{}[{}]", text, list);
}

std::string csv_line(const Reading& reading) {
  return fmt::format("{},{},{},{},{}\n", format_iso8601(reading.time_ns), csv_field(reading.source),
                     csv_field(reading.label()), reading.is_rate ? "Rate" : "Metric", reading.value);
}

std::string format_value(double value) {
  const double size = std::abs(value);
  if (size < 1e15 && (size >= 1000 || value == std::round(value))) return format_count(std::llround(value));
  return fmt::format("{:.4g}", value);
}

}  // namespace hotprobe::dotnet::counters

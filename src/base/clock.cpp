#include "base/clock.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>

#include "base/text.h"

namespace hotprobe {
namespace {

int64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

std::optional<double> take_number(std::string_view& text) {
  if (text.empty() || text.front() == '-') return std::nullopt;
  double value = 0;
  const auto [end, status] =
      std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (status != std::errc() || !std::isfinite(value)) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

std::optional<double> seconds_from_clock_form(std::string_view text) {
  constexpr std::array<double, 4> kUnits{1, 60, 3600, 86400};
  const auto parts = split(text, ':');
  if (parts.size() > kUnits.size()) return std::nullopt;
  double total = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    std::string_view part = parts[parts.size() - 1 - i];
    const auto value = take_number(part);
    if (!value || !part.empty()) return std::nullopt;
    total += *value * kUnits[i];
  }
  return total;
}

std::optional<double> seconds_from_units(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 9> kUnits{{{"us", 1e-6},
                                                                       {"µs", 1e-6},
                                                                       {"ms", 1e-3},
                                                                       {"min", 60},
                                                                       {"sec", 1},
                                                                       {"s", 1},
                                                                       {"m", 60},
                                                                       {"h", 3600},
                                                                       {"d", 86400}}};
  double total = 0;
  while (!text.empty()) {
    const auto value = take_number(text);
    text = trim(text);
    const auto* unit = std::ranges::find_if(kUnits, [&](const auto& u) { return text.starts_with(u.first); });
    if (!value || unit == kUnits.end()) return std::nullopt;
    total += *value * unit->second;
    text = trim(text.substr(unit->first.size()));
  }
  return total;
}

std::string format_calendar(const std::tm& calendar, const char* pattern) {
  std::array<char, 128> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &calendar)};
}

}  // namespace

int64_t monotonic_ns() {
  return read_clock(CLOCK_MONOTONIC);
}

int64_t unix_from_monotonic(int64_t time_ns) {
  static const int64_t offset_ns = read_clock(CLOCK_REALTIME) - monotonic_ns();
  return time_ns + offset_ns;
}

void sleep_ns(int64_t duration_ns) {
  if (duration_ns <= 0) return;
  const timespec duration{duration_ns / kSecond, duration_ns % kSecond};
  nanosleep(&duration, nullptr);
}

int64_t Deadline::remaining_ns() const {
  return std::max<int64_t>(0, at_ns_ - monotonic_ns());
}

Result<int64_t> parse_duration(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  auto seconds = seconds_from_clock_form(lower);
  if (!seconds && !lower.empty()) seconds = seconds_from_units(lower);
  if (!seconds) return fail_usage("'{}' is not a duration; write 500ms, 30s, 5m, 00:00:30 or seconds", text);
  if (*seconds > 366 * 86400.0) return fail_usage("the duration '{}' is longer than a year", text);
  return std::llround(*seconds * kSecond);
}

std::string format_duration(int64_t duration_ns) {
  const double seconds = static_cast<double>(duration_ns) / kSecond;
  const double size = std::abs(seconds);
  if (duration_ns == 0) return "0 ms";
  if (size < 999.5e-6) return fmt::format("{:.0f} µs", seconds * 1e6);
  if (size < 99.95e-3) return fmt::format("{:.1f} ms", seconds * 1e3);
  if (size < 999.5e-3) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (size < 9.995) return fmt::format("{:.2f} s", seconds);
  if (size < 119.95) return fmt::format("{:.1f} s", seconds);
  const int64_t whole = std::llround(seconds);
  if (std::abs(whole) < 3600) return fmt::format("{}m {:02}s", whole / 60, std::abs(whole) % 60);
  return fmt::format("{}h {:02}m", whole / 3600, std::abs(whole) % 3600 / 60);
}

std::string format_time(int64_t unix_time_ns, const char* pattern) {
  const time_t seconds = unix_time_ns / kSecond;
  std::tm calendar{};
  localtime_r(&seconds, &calendar);
  return format_calendar(calendar, pattern);
}

std::string format_iso8601(int64_t unix_time_ns) {
  const time_t seconds = unix_time_ns / kSecond;
  std::tm calendar{};
  gmtime_r(&seconds, &calendar);
  return fmt::format("{}.{:03}Z", format_calendar(calendar, "%Y-%m-%dT%H:%M:%S"),
                     std::abs(unix_time_ns % kSecond) / kMillisecond);
}

}  // namespace hotprobe

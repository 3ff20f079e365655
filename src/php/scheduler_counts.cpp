#include "php/scheduler_counts.h"

#include <array>

#include "base/clock.h"
#include "base/text.h"
#include "target/procfs.h"
#include "target/scheduling.h"

namespace hotprobe::php {
namespace {

// So that no sum or difference of two overflows.
constexpr uint64_t kLargest = uint64_t{1} << 61;

std::optional<int64_t> parse_count(std::string_view text, uint64_t largest = kLargest) {
  const auto number = parse_number<uint64_t>(text);
  return number && *number <= largest ? std::optional<int64_t>(*number) : std::nullopt;
}

// "1938920.370923"
std::optional<int64_t> parse_milliseconds(std::string_view text) {
  const auto whole = parse_count(take_until(text, '.'), kLargest / kMillisecond);
  const auto fraction_ns = text.size() == 6 ? parse_count(text) : std::nullopt;
  return whole && fraction_ns ? std::optional(*whole * kMillisecond + *fraction_ns) : std::nullopt;
}

// Removes the lines up to that of `key`, and returns its value. `key` begins with the end of a line.
std::string_view take_value(std::string_view& text, std::string_view key) {
  const size_t at = text.find(key);
  text.remove_prefix(at == std::string_view::npos ? text.size() : at + key.size());
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(line.size());
  return line.substr(line.find_last_of(" \t") + 1);
}

std::optional<Departures> sum_up(std::string_view voluntary, std::string_view involuntary) {
  const auto sleeps = parse_count(voluntary);
  const auto pushes = parse_count(involuntary);
  if (!sleeps || !pushes) return std::nullopt;
  return Departures{.count = *sleeps + *pushes, .sleeps = *sleeps};
}

}  // namespace

std::optional<Arrivals> parse_arrivals(std::string_view text) {
  const auto times = target::parse_schedstat(text);
  if (!times || times->turns == 0) return std::nullopt;
  return Arrivals{times->turns, times->cpu_ns, times->runnable_ns};
}

std::optional<Departures> parse_sched(std::string_view text) {
  // The thread's name comes first, unescaped. It is too short to imitate the rule below it.
  take_value(text, "\n--------------------");
  const auto counted_at_ns = parse_milliseconds(take_value(text, "\nse.exec_start "));
  const auto cpu_ns = parse_milliseconds(take_value(text, "\nse.sum_exec_runtime "));
  const std::string_view voluntary = take_value(text, "\nnr_voluntary_switches ");
  auto departures = sum_up(voluntary, take_value(text, "\nnr_involuntary_switches "));
  if (!departures || !counted_at_ns || !cpu_ns) return std::nullopt;
  departures->cpu_ns = cpu_ns;
  departures->counted_at_ns = counted_at_ns;
  return departures;
}

std::optional<Departures> parse_status_switches(std::string_view text) {
  const std::string_view voluntary = take_value(text, "\nvoluntary_ctxt_switches:");
  return sum_up(voluntary, take_value(text, "\nnonvoluntary_ctxt_switches:"));
}

std::optional<Readiness> parse_readiness(std::string_view stat_text) {
  constexpr size_t kState = 3, kUserTicks = 14, kSystemTicks = 15, kCore = 39;  // as proc(5) numbers them
  constexpr uint64_t kMaxTicks = kLargest / kSecond;
  const size_t name_end = stat_text.rfind(')');
  if (name_end == std::string_view::npos) return std::nullopt;
  stat_text.remove_prefix(name_end + 1);
  std::array<std::string_view, kCore + 1> fields;
  for (size_t number = kState; number <= kCore; ++number) fields[number] = take_word(stat_text);
  const auto user = parse_count(fields[kUserTicks], kMaxTicks);
  const auto system = parse_count(fields[kSystemTicks], kMaxTicks);
  const auto core = parse_number<int>(fields[kCore]);
  if (!user || !system || !core) return std::nullopt;
  return Readiness{fields[kState] == "R", *core, target::ticks_to_ns(*user + *system)};
}

}  // namespace hotprobe::php

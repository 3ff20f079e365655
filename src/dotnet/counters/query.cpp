#include "dotnet/counters/query.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::dotnet::counters {
namespace {

constexpr std::string_view kEventCountersPrefix = "eventcounters\\";
constexpr std::string_view kReserved = "[]\";=\\\r\n";
constexpr size_t kMaxSources = 200;
constexpr int kFirstWithSharedSessions = 8;
// Counters pass at any level, and the source's other events should not cost the target anything.
constexpr uint32_t kErrorLevel = 2;
constexpr uint64_t kValuesAndInstruments = 0x6;

Result<Source> parse_source(std::string_view text) {
  Source source;
  const size_t bracket = text.find('[');
  std::string_view name = trim(text.substr(0, bracket));
  source.event_counters_only = to_lower(name).starts_with(kEventCountersPrefix);
  if (source.event_counters_only) name.remove_prefix(kEventCountersPrefix.size());
  if (name.empty() || name.find_first_of(kReserved) != name.npos) return fail("'{}' is not a source", text);
  source.name = to_lower(name) == to_lower(kRuntimeSource) ? kRuntimeSource : name;
  if (bracket == text.npos) return source;

  if (!text.ends_with(']')) return fail("'{}' does not end with ]", text);
  for (const std::string_view part : split(text.substr(bracket + 1, text.size() - bracket - 2), ',')) {
    const std::string_view counter = trim(part);
    if (counter.find_first_of(kReserved) != counter.npos) return fail("'{}' is not a counter", counter);
    if (!counter.empty()) source.counters.emplace_back(counter);
  }
  return source;
}

void add(std::vector<Source>& sources, Source source) {
  const auto known = std::ranges::find(sources, source.name, &Source::name);
  if (known == sources.end()) return sources.push_back(std::move(source));
  known->event_counters_only = known->event_counters_only && source.event_counters_only;
  if (source.counters.empty()) known->counters.clear();
  if (!known->counters.empty())
    known->counters.insert(known->counters.end(), source.counters.begin(), source.counters.end());
}

}  // namespace

bool Source::wants(std::string_view counter) const {
  const std::string lower = to_lower(counter);
  return counters.empty() ||
         std::ranges::any_of(counters, [&](const std::string& own) { return to_lower(own) == lower; });
}

void Query::address(int runtime_major) {
  client = "hotprobe-" + random_hex(16);
  session = runtime_major >= kFirstWithSharedSessions ? kSharedSession : client;
}

std::vector<ipc::Provider> Query::providers() const {
  std::vector<ipc::Provider> all;
  std::string meters;
  for (const Source& source : sources) {
    all.push_back({source.name, 0, kErrorLevel, fmt::format("EventCounterIntervalSec={}", interval_seconds)});
    if (source.event_counters_only) continue;
    if (source.counters.empty()) meters += source.name + ",";
    for (const std::string& counter : source.counters) meters += fmt::format("{}\\{},", source.name, counter);
  }
  if (meters.empty()) return all;
  meters.pop_back();
  all.push_back({std::string(kMetricsProvider), kValuesAndInstruments, 4,
                 fmt::format("SessionId={};ClientId={};Metrics={};RefreshInterval={};MaxTimeSeries={};"
                             "MaxHistograms={}",
                             session, client, meters, interval_seconds, most_time_series, most_histograms)});
  return all;
}

Result<std::vector<Source>> parse_sources(std::string_view list) {
  constexpr std::string_view kForm =
      "write SOURCE or SOURCE[COUNTER,...] with commas between, as in System.Runtime[cpu-usage],Shop.Orders";
  std::vector<Source> sources;
  bool in_brackets = false;
  size_t start = 0;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i < list.size() && (list[i] == '[' || list[i] == ']')) in_brackets = list[i] == '[';
    if (i < list.size() && (in_brackets || list[i] != ',')) continue;
    const std::string_view text = trim(list.substr(start, i - start));
    start = i + 1;
    if (text.empty()) continue;
    Result<Source> source = parse_source(text);
    if (!source) return fail_usage("in --counters, {}; {}", source.error().message, kForm);
    add(sources, std::move(*source));
    if (sources.size() > kMaxSources) return fail_usage("--counters takes at most {} sources", kMaxSources);
  }
  if (sources.empty()) return fail_usage("--counters names no source; {}", kForm);
  return sources;
}

}  // namespace hotprobe::dotnet::counters

#include "agent/config.h"

#include <algorithm>
#include <numeric>

#include "base/lines.h"
#include "base/text.h"
#include "capture/settings.h"

namespace hotprobe::agent {
namespace {

constexpr size_t kLongestKey = 40;
// Dozens of workers that each woke ten times a second would cost more than their samples.
constexpr int64_t kLongestWaitNs = 1250 * kMillisecond;

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

Failure unknown_key(std::string_view origin, std::string_view name) {
  const auto distance = [&](const Key& key) { return edit_distance(name, key.name); };
  const Key& nearest = *std::ranges::min_element(config_keys(), {}, distance);
  return fail_usage("{}: there is no setting '{}'; {}", origin, name,
                    distance(nearest) <= 2 ? fmt::format("did you mean '{}'?", nearest.name)
                                           : "hotprobe agent --help lists them");
}

// Without its quotes, or without a comment after it.
std::string_view bare_value(std::string_view text) {
  const size_t close = text.starts_with('"') || text.starts_with('\'') ? text.find(text[0], 1) : text.npos;
  if (close != text.npos) {
    const std::string_view after = trim(text.substr(close + 1));
    if (after.empty() || after.starts_with('#')) return text.substr(1, close - 1);
  }
  if (text.starts_with('#')) return {};
  return trim(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
}

Result<> check_together(const Config& config) {
  if (std::ranges::none_of(config.destinations, [](const Destination& to) { return to.url.has_value(); }))
    return fail_usage(
        "say where profiles go: --server URL, --pyroscope URL or --otlp URL, or the same in --config FILE");
  if ((config.sampling.window_ns == 0) != (config.period_ns == 0))
    return fail_usage("window and period go together, such as window = 10s and period = 1m");
  if (config.period_ns != 0 && config.sampling.window_ns >= config.period_ns)
    return fail_usage("the window must be shorter than the period; leave both out to profile all the time");
  const bool needs_api =
      config.kubernetes == Config::Kubernetes::required || config.only_annotated || !config.selector.empty();
  const bool has_api =
      config.kubernetes != Config::Kubernetes::off && config.api_server && !config.node.empty();
  if (needs_api && !has_api) {
    return fail_usage(
        "kubernetes = required, profile = annotated and selector need the API server: run in a pod with "
        "NODE_NAME "
        "set, or give api-server and node");
  }
  return {};
}

}  // namespace

std::string_view to_string(Format format) {
  constexpr std::array<std::string_view, kFormatCount> kNames{"server", "pyroscope", "otlp"};
  return kNames[std::to_underlying(format)];
}

Result<Settings> parse_settings(std::string_view text, std::string_view file_name) {
  if (text.contains('\0')) return fail_usage("{} is not text; save it as UTF-8", file_name);
  text = without_byte_order_mark(text);
  Settings settings;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(take_line(text));
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    std::string origin = fmt::format("{}, line {}", file_name, number);
    const size_t equals = line.find('=');
    std::string name = to_lower(trim(line.substr(0, equals)));
    std::ranges::replace(name, '_', '-');
    // The line is not repeated, since it may hold a secret.
    if (equals == line.npos || name.empty() || name.size() > kLongestKey || name.contains(':'))
      return fail_usage("{}: write KEY = VALUE", origin);
    if (std::ranges::count(config_keys(), name, &Key::name) == 0) return unknown_key(origin, name);
    if (const auto earlier = settings.find(name); earlier != settings.end())
      return fail_usage("{}: {} is already set in {}", origin, name, earlier->second.origin);
    settings[name] = {std::string(bare_value(trim(line.substr(equals + 1)))), std::move(origin)};
  }
  return settings;
}

Result<Config> make_config(const Settings& settings) {
  Config config;
  for (const Key& key : config_keys()) {
    const auto given = settings.find(key.name);
    const bool is_given = given != settings.end() && !trim(given->second.value).empty();
    const std::string_view value = is_given ? trim(given->second.value) : key.standard;
    const Result<> set = value.empty() ? Result<>() : key.set(config, value);
    if (set) continue;
    const std::string origin = is_given ? given->second.origin : "the default";
    return fail_usage("{}: {}", origin.starts_with("--") ? origin : origin + ": " + key.name,
                      set.error().message);
  }
  HP_CHECK(check_together(config));
  return config;
}

Result<runtime::Options> capture_options(const Sampling& sampling, std::string_view events) {
  runtime::Options options{.rates = {sampling.cpu_hz, sampling.wall_hz},
                           .engine = sampling.engine,
                           .max_overhead = sampling.max_overhead,
                           .longest_wait_ns = kLongestWaitNs};
  const std::vector<std::string> names = split_list(events);
  if (names.empty()) return fail("it names no event");
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ",") + name;
  // Requests would keep the process's one filter for DiagnosticSource from every other tool.
  if (capture::choose_events(list, options) && !options.events.requests && !options.events.memory)
    return options;
  return fail("'{}' is not a list of the events cpu, wall, alloc, lock, exception, gc and jit", events);
}

}  // namespace hotprobe::agent

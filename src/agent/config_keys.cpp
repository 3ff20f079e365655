#include <algorithm>

#include "agent/config.h"
#include "base/text.h"
#include "capture/settings.h"
#include "profile/labels.h"
#include "watch/rule.h"

namespace hotprobe::agent {
namespace {

using Text = std::string_view;

constexpr int64_t kHour = 3600 * kSecond;
constexpr size_t kMaxOwnLabels = 10;

template <typename Field, typename Value>
Result<> store(Field& field, Result<Value> value) {
  if (!value) return Failure(value.error());
  field = std::move(*value);
  return {};
}

template <auto kField>
Result<> set_text(Config& config, Text value) {
  config.*kField = value;
  return {};
}

template <auto kField>
Result<> set_list(Config& config, Text value) {
  config.*kField = split_list(value);
  return {};
}

template <Format kFormat>
Result<> set_url(Config& config, Text value) {
  return store(config.destinations[std::to_underlying(kFormat)].url, net::parse_url(value));
}

template <Format kFormat, auto kField>
Result<> set_part(Config& config, Text value) {
  config.destinations[std::to_underlying(kFormat)].*kField = value;
  return {};
}

Result<int64_t> duration(Text text, int64_t least_ns, int64_t most_ns) {
  HP_TRY(const int64_t duration_ns, parse_duration(text));
  if (duration_ns >= least_ns && duration_ns <= most_ns) return duration_ns;
  return fail("'{}' is not from {} to {}", text, format_duration(least_ns), format_duration(most_ns));
}

Result<uint64_t> size(Text text) {
  const uint64_t bytes = parse_size(text).value_or(0);
  if (bytes >= uint64_t{16} << 10 && bytes <= uint64_t{4} << 30) return bytes;
  return fail("'{}' is not a size from 16KiB to 4GiB", text);
}

template <typename T>
Result<T> choice(Text text, std::initializer_list<std::pair<Text, T>> choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (to_lower(text) == name) return value;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
  }
  return fail("'{}' is not one of {}", text, names);
}

Result<> set_events(Config& config, Text value) {
  HP_CHECK(capture_options({.cpu_hz = 1, .wall_hz = 1}, value));
  config.events = value;
  return {};
}

Result<> set_rules(Config& config, Text value) {
  HP_CHECK(watch::parse_rules(value));
  config.rules = value;
  return {};
}

Result<> set_max_targets(Config& config, Text value) {
  config.max_targets = parse_number<size_t>(value).value_or(0);
  if (config.max_targets >= 1 && config.max_targets <= 1000) return {};
  return fail("'{}' is not a whole number from 1 to 1000", value);
}

Result<> set_labels(Config& config, Text value) {
  HP_TRY(config.labels, profile::parse_labels(split_list(value)));
  if (config.labels.size() > kMaxOwnLabels) return fail("there may be at most {}", kMaxOwnLabels);
  return {};
}

Result<> set_kubernetes(Config& config, Text value) {
  using enum Config::Kubernetes;
  return store(config.kubernetes, choice<Config::Kubernetes>(
                                      value, {{"auto", automatic}, {"required", required}, {"off", off}}));
}

constexpr auto kKeys = std::to_array<Key>({
    {"server", "URL", "", "The hotprobe server to upload to", set_url<Format::hotprobe>},
    {"token-file", "FILE", "", "Holds its token; else HOTPROBE_TOKEN does",
     set_part<Format::hotprobe, &Destination::token_file>},
    {"pyroscope", "URL", "", "A Pyroscope server to push to", set_url<Format::pyroscope>},
    {"pyroscope-token-file", "FILE", "", "Holds its bearer token, or USER:PASSWORD",
     set_part<Format::pyroscope, &Destination::token_file>},
    {"pyroscope-tenant", "ID", "", "Sent as X-Scope-OrgID",
     set_part<Format::pyroscope, &Destination::tenant>},
    {"otlp", "URL", "", "An OTLP/HTTP receiver of profiles, protocol 1.11 (experimental)",
     set_url<Format::otlp>},
    {"otlp-token-file", "FILE", "", "Holds its bearer token, or USER:PASSWORD",
     set_part<Format::otlp, &Destination::token_file>},
    {"otlp-tenant", "ID", "", "Sent as X-Scope-OrgID", set_part<Format::otlp, &Destination::tenant>},
    {"ca-file", "FILE", "", "Certificates to trust for these three, instead of the system's",
     set_text<&Config::ca_file>},
    {"server-ca-file", "FILE", "", "The same for `server` alone", set_text<&Config::server_ca_file>},
    {"interval", "TIME", "10s", "Between two uploads for a process",
     [](Config& c, Text v) {
       return store(c.sampling.interval_ns, duration(v, 200 * kMillisecond, 60 * kSecond));
     }},
    {"spool", "DIR", "/var/lib/hotprobe/spool", "Where uploads wait while a server is away",
     set_text<&Config::spool>},
    {"spool-size", "SIZE", "256MiB", "Above it the oldest are dropped",
     [](Config& c, Text v) { return store(c.spool_bytes, size(v)); }},
    {"listen", "HOST:PORT", "", "Serves /healthz and /metrics",
     [](Config& c, Text v) { return store(c.listen, net::parse_host_port(v)); }},
    {"grace", "TIME", "20s", "The longest that stopping takes",
     [](Config& c, Text v) { return store(c.grace_ns, duration(v, kSecond, kHour)); }},

    {"events", "LIST", "cpu,wall", "What to sample", set_events},
    {"rate", "HZ", "19", "Samples for each second of a thread's CPU time",
     [](Config& c, Text v) { return store(c.sampling.cpu_hz, capture::parse_rate(v, 1, 1000)); }},
    {"wall-rate", "HZ", "1", "Looks at all threads each second",
     [](Config& c, Text v) { return store(c.sampling.wall_hz, capture::parse_rate(v, 0.1, 100)); }},
    {"max-overhead", "PERCENT", "2", "Lowers the rates above this share of a target's CPU limit",
     [](Config& c, Text v) { return store(c.sampling.max_overhead, capture::parse_overhead(v)); }},
    {"engine", "NAME", "auto", "For .NET: auto, probe or perf",
     [](Config& c, Text v) { return store(c.sampling.engine, capture::parse_engine(v)); }},
    {"window", "TIME", "", "Profiles only for this long in every period, and unloads in between",
     [](Config& c, Text v) { return store(c.sampling.window_ns, duration(v, kSecond, 24 * kHour)); }},
    {"period", "TIME", "", "From the start of one window to that of the next",
     [](Config& c, Text v) { return store(c.period_ns, duration(v, 2 * kSecond, 24 * kHour)); }},
    {"on", "RULES", "",
     "As for watch, or default. One that fires raises the rates, and is marked on the server", set_rules},
    {"after", "TIME", "30s", "How long the rates then stay raised",
     [](Config& c, Text v) { return store(c.sampling.after_ns, duration(v, kSecond, kHour)); }},
    {"cooldown", "TIME", "5m", "How long a rule rests after it has fired",
     [](Config& c, Text v) { return store(c.sampling.cooldown_ns, duration(v, 0, 24 * kHour)); }},
    {"max-targets", "N", "100", "The most processes to profile at one time", set_max_targets},

    {"profile", "WHICH", "all", "all, or annotated: only pods with hotprobe/profile: \"true\"",
     [](Config& c, Text v) {
       return store(c.only_annotated, choice<bool>(v, {{"all", false}, {"annotated", true}}));
     }},
    {"namespaces", "PATTERNS", "", "Only pods of these namespaces", set_list<&Config::namespaces>},
    {"exclude-namespaces", "PATTERNS", "", "No pods of these", set_list<&Config::excluded_namespaces>},
    {"selector", "SELECTOR", "", "Only pods with these labels, as for kubectl -l",
     [](Config& c, Text v) { return store(c.selector, Selector::parse(v)); }},
    {"names", "PATTERNS", "", "Only these programs, containers, pods, workloads or services",
     set_list<&Config::names>},
    {"exclude-names", "PATTERNS", "", "None of these", set_list<&Config::excluded_names>},
    {"labels", "NAME=VALUE,...", "", "Added to every profile", set_labels},

    {"kubernetes", "MODE", "auto",
     "auto; required, to start only with an API server; or off, to profile pods whatever their annotations "
     "say",
     set_kubernetes},
    {"node", "NAME", "", "This node; else NODE_NAME has it", set_text<&Config::node>},
    {"api-server", "URL", "", "Else KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT have it",
     [](Config& c, Text v) { return store(c.api_server, net::parse_url(v)); }},
    {"service-account", "DIR", "/var/run/secrets/kubernetes.io/serviceaccount", "Holds token and ca.crt",
     set_text<&Config::service_account>},
    {"pod-logs", "DIR", "/var/log/pods", "The names of its folders name pods with kubernetes = off",
     set_text<&Config::pod_logs>},
});

}  // namespace

std::span<const Key> config_keys() {
  return kKeys;
}

}  // namespace hotprobe::agent

// The agent's settings. Each is a line of the config file and a flag of the same name.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>

#include "agent/selector.h"
#include "net/http.h"
#include "runtime/options.h"

namespace hotprobe::agent {

// The protocols that profiles go out in.
enum class Format : uint8_t { hotprobe, pyroscope, otlp };
constexpr size_t kFormatCount = 3;
// The key of its URL.
std::string_view to_string(Format format);

struct Destination {
  Format format = Format::hotprobe;
  std::optional<net::Url> url;
  std::string token_file;
  std::string tenant;
};

struct Sampling {
  double cpu_hz = 0;
  double wall_hz = 0;
  double max_overhead = 0;
  runtime::EngineChoice engine = runtime::EngineChoice::automatic;
  int64_t interval_ns = 0;
  int64_t window_ns = 0;  // 0: without end
  int64_t after_ns = 0;   // that the rates stay raised when a rule has fired
  int64_t cooldown_ns = 0;
};

struct Config {
  enum class Kubernetes : uint8_t { automatic, required, off };

  std::array<Destination, kFormatCount> destinations{
      {{Format::hotprobe}, {Format::pyroscope}, {Format::otlp}}};
  std::string ca_file;
  std::string server_ca_file;
  std::string spool;
  uint64_t spool_bytes = 0;
  std::optional<HostPort> listen;
  int64_t grace_ns = 0;

  std::string events;
  std::string rules;
  Sampling sampling;
  int64_t period_ns = 0;
  size_t max_targets = 0;

  bool only_annotated = false;
  std::vector<std::string> namespaces;
  std::vector<std::string> excluded_namespaces;
  Selector selector;
  std::vector<std::string> names;
  std::vector<std::string> excluded_names;
  profile::Labels labels;

  Kubernetes kubernetes = Kubernetes::automatic;
  std::string node;
  std::optional<net::Url> api_server;
  std::string service_account;
  std::string pod_logs;
};

struct Key {
  const char* name;
  const char* value_name;
  const char* standard;
  const char* help;
  Result<> (*set)(Config& config, std::string_view value);
};
std::span<const Key> config_keys();

struct Setting {
  std::string value;
  std::string origin;  // "agent.conf, line 3" or "--rate"
};
using Settings = std::map<std::string, Setting>;

constexpr size_t kMaxConfigBytes = 1 << 20;

// Lines of `key = value`. Errors name the file and the line.
Result<Settings> parse_settings(std::string_view text, std::string_view file_name);
// A key that is missing or empty has its standard value.
Result<Config> make_config(const Settings& settings);

// `events` is a list such as "cpu,wall".
Result<runtime::Options> capture_options(const Sampling& sampling, std::string_view events);

}  // namespace hotprobe::agent

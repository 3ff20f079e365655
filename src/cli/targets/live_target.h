// What the commands that work on a running process share: its name on the command line, and the sampling
// flags.
#pragma once

#include <optional>

#include "capture/capture.h"
#include "capture/launch.h"
#include "cli/targets/runtime_target.h"

namespace hotprobe::cli {

struct LiveTarget {
  std::optional<capture::Launch> launch;  // for `-- COMMAND`
  runtime::Subject subject;
};

class TargetArguments {
 public:
  // For a command that cannot reach a device.
  void add_to(Command& command);
  // The same target as EventPipe reaches it. Its add_options_to() adds --diagnostic-port and the like.
  RuntimeArguments& runtime() { return words_; }
  const RuntimeArguments& runtime() const { return words_; }
  // Makes `name` the target, and returns the word that was in its place.
  std::string exchange_name(std::string name) { return std::exchange(words_.name, std::move(name)); }
  const std::string& name() const { return words_.name; }
  bool is_command() const { return !words_.command.empty(); }
  Result<> check() const { return words_.check(); }
  // Starts the command, if there is one. `json` keeps its output out of ours.
  Result<LiveTarget> resolve(runtime::Drivers drivers, bool json) const;

 private:
  RuntimeArguments words_;
};

class SamplingArguments {
 public:
  // --rate, --wall-rate, --engine, --max-overhead and --own.
  void add_to(Command& command);
  void add_events_to(Command& command);

  Result<runtime::Options> options() const;
  bool names_events() const { return !events_.empty(); }
  // The first that -e names, of those that have samples.
  std::optional<profile::Event> first_event() const;

 private:
  std::vector<std::string> events_;
  std::string cpu_rate_;
  std::string wall_rate_;
  std::string engine_;
  std::string max_overhead_;
  std::vector<std::string> own_;
  bool force_ = false;
};

// Fails if the capture could not confirm that the probe has left.
Result<> check_left_clean(const LiveTarget& target, const profile::Recording& facts);

// "pid 4711 (dotnet Shop.dll), .NET 8.0.15, container 3f2a9c41d07e"
std::string describe(const runtime::Subject& subject);

}  // namespace hotprobe::cli

// What the commands that work on a running process share: its name on the command line, the sampling flags,
// and the signals that mean "stop".
#pragma once

#include <optional>

#include "capture/capture.h"
#include "capture/launch.h"
#include "cli/command_line.h"

namespace hotprobe::cli {

struct LiveTarget {
  std::optional<capture::Launch> launch;  // for `-- COMMAND`
  capture::Subject subject;
};

class TargetArguments {
 public:
  void add_to(Command& command);
  // Makes `name` the target, and returns the word that was in its place.
  std::string exchange_name(std::string name) { return std::exchange(name_, std::move(name)); }
  const std::string& name() const { return name_; }
  bool is_command() const { return !command_.empty(); }
  Result<> check() const;
  // Starts the command, if there is one. `json` keeps its output out of ours.
  Result<LiveTarget> resolve(bool json) const;

 private:
  std::string name_;
  std::vector<std::string> command_;
};

class SamplingArguments {
 public:
  // --rate, --wall-rate, --engine and --max-overhead.
  void add_to(Command& command);
  void add_events_to(Command& command);

  Result<capture::Options> options() const;
  // The first that -e names.
  std::optional<profile::Event> first_event() const;

 private:
  std::vector<std::string> events_;
  std::string cpu_rate_;
  std::string wall_rate_;
  std::string engine_;
  std::string max_overhead_;
};

// From now on SIGINT, SIGTERM and SIGHUP only make stop_requested() true. One that comes more than two
// seconds after the first ends the program at once, and the target recovers by itself.
void catch_stop_signals();
bool stop_requested();

// Fails if the capture could not confirm that the probe has left.
Result<> check_left_clean(const LiveTarget& target, const profile::Recording& facts);

// "pid 4711 (dotnet Shop.dll), .NET 8.0.15, container 3f2a9c41d07e"
std::string describe(const capture::Subject& subject);

}  // namespace hotprobe::cli

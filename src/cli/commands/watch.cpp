#include <fmt/ranges.h>

#include <climits>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/sampling_flags.h"
#include "cli/flags/target_flags.h"
#include "reach/flight_recorder.h"

namespace hotprobe::cli {
namespace {

struct WatchArguments {
  TargetFlags target;
  SamplingFlags sampling;
  std::vector<std::string> rules;
  std::string before = "30s";
  std::string after = "10s";
  std::string cooldown = "1m";
  std::string duration;
  std::string folder = "hotprobe-watch";
  std::string max_size = "1GB";
  int max_events = 20;
  bool sampler = false;
  bool json = false;
};

Result<int64_t> read_time(std::string_view flag, const std::string& text, int64_t most_ns) {
  const Result<int64_t> time_ns = parse_duration(text);
  if (!time_ns) return fail_usage("{}: {}", flag, time_ns.error().message);
  if (*time_ns > most_ns) return fail_usage("{} may be at most {}", flag, format_duration(most_ns));
  return time_ns;
}

Result<reach::WatchRequest> make_watch_request(const WatchArguments& arguments) {
  constexpr int64_t kLongestWindowNs = 600 * kSecond;
  reach::WatchRequest request{
      .folder = arguments.folder,
      .target_words = [&](const std::string& pod) { return arguments.target.words(pod); },
      .json = arguments.json};
  HP_TRY(request.flight.rules,
         watch::parse_rules(arguments.rules.empty() ? "default"
                                                    : fmt::format("{}", fmt::join(arguments.rules, ","))));
  if (request.flight.rules.empty()) return fail_usage("--on takes a rule, such as 'cpu>80%'");
  HP_TRY(request.flight.before_ns, read_time("--before", arguments.before, kLongestWindowNs));
  HP_TRY(request.flight.after_ns, read_time("--after", arguments.after, kLongestWindowNs));
  HP_TRY(request.flight.cooldown_ns, read_time("--cooldown", arguments.cooldown, kUntilStoppedNs));
  HP_TRY(request.length, RunLength::parse(arguments.duration));
  request.limits = {static_cast<size_t>(arguments.max_events), parse_size(arguments.max_size).value_or(0)};
  if (request.limits.bytes == 0)
    return fail_usage("--max-size takes a size such as 500MB, not '{}'", arguments.max_size);
  HP_TRY(request.flight.sample, arguments.sampling.request(reach::kWatchRates));
  request.flight.sample.may_pause = arguments.sampler;
  watch::prepare_options(request.flight.rules, request.flight.sample.options);
  return request;
}

}  // namespace

void add_watch_command(CommandLine& command_line, runtime::Drivers drivers) {
  const auto arguments = std::make_shared<WatchArguments>();
  Command& command =
      command_line.add("watch", "Keep the last seconds of a process, and save them when a rule fires");
  arguments->target.add_target_to(command, /*has_devices=*/true);
  command.option("--on", "RULE", arguments->rules,
                 "'cpu>80%', 'memory>500MB', 'request>2s', 'gc>200ms', finding, method=NAME, signal, exit, "
                 "crash or oom");
  command.suggest("--on", "default finding signal exit crash oom");
  command.option("--before", "TIME", arguments->before, "How much to save from before (default 30s)");
  command.option("--after", "TIME", arguments->after, "And from after, at higher rates (default 10s)");
  command.option("-o,--output", "FOLDER", arguments->folder,
                 "Where each event gets a folder (default hotprobe-watch)");
  command.option("--cooldown", "TIME", arguments->cooldown,
                 "How long a rule rests after it has fired (default 1m)");
  command.option("--max-events", "N", arguments->max_events, 1, INT_MAX,
                 "Beyond this many, the oldest are removed (default 20)");
  command.option("--max-size", "SIZE", arguments->max_size, "And beyond this size of them all (default 1GB)");
  command.option("-d,--duration", "TIME", arguments->duration, "How long to watch (default: until Ctrl-C)");
  command.flag("--sampler", arguments->sampler,
               "On a device or behind a port: take stacks with the runtime's sampler, which pauses it");
  arguments->sampling.add_events_to(command);
  arguments->sampling.add_to(command, reach::kWatchRates);
  arguments->target.add_options_to(command);
  command.flag("--json", arguments->json, "Print a line of JSON for each event");
  arguments->target.add_pod_options_to(command);
  command.example(
      "  hotprobe watch 4711\n"
      "  hotprobe watch container/3f2a9c --on 'memory>90%' --on oom --before 1m\n"
      "  hotprobe watch name/php-fpm --on 'request>2s' -o slow-requests");
  command.run([drivers, arguments]() -> Result<> {
    HP_TRY(const reach::WatchRequest request, make_watch_request(*arguments));
    HP_TRY(const reach::Target target, arguments->target.target(drivers, arguments->json));
    catch_stop_signals();
    return reach::record_in_flight(target, request);
  });
}

}  // namespace hotprobe::cli

#include "reach/counters.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/target_flags.h"
#include "views/counters_output.h"

namespace hotprobe::cli {
namespace {

namespace counters = dotnet::counters;

constexpr int64_t kLongestIntervalNs = 86400 * kSecond;

struct CountersArguments {
  TargetFlags target;
  std::vector<std::string> sources;
  std::string interval = "1";
  std::string duration;
  std::string format;
  std::string output;
  counters::Query query;
  bool json = false;
  bool force = false;
};

Result<counters::Query> make_query(const CountersArguments& arguments) {
  counters::Query query = arguments.query;
  std::string list(arguments.sources.empty() ? counters::kRuntimeSource : "");
  for (const std::string& part : arguments.sources) list += (list.empty() ? "" : ",") + part;
  HP_TRY(query.sources, counters::parse_sources(list));
  // The runtime reads the number in the app's culture, where 0.5 can mean 5.
  HP_TRY(const int64_t interval_ns, parse_duration(arguments.interval));
  if (interval_ns == 0 || interval_ns % kSecond != 0 || interval_ns > kLongestIntervalNs)
    return fail_usage("--refresh-interval takes whole seconds, from 1 to 86400, not '{}'",
                      arguments.interval);
  query.interval_seconds = static_cast<int>(interval_ns / kSecond);
  return query;
}

Result<> watch_counters(CountersArguments& arguments) {
  // As in "dotnet-counters monitor -p PID".
  if (arguments.target.name == "monitor" || arguments.target.name == "collect") {
    if (std::exchange(arguments.target.name, "") == "collect" && arguments.format.empty() &&
        arguments.output.empty() && !arguments.json)
      arguments.format = "csv";
  }

  HP_TRY(reach::Target target, arguments.target.target({}, false));
  reach::CountersRequest request{.force = arguments.force};
  HP_TRY(request.query, make_query(arguments));
  HP_TRY(request.length, RunLength::parse(arguments.duration));
  if (arguments.json && !arguments.format.empty() && to_lower(trim(arguments.format)) != "json")
    return fail_usage("give either --json or --format {}, not both", arguments.format);
  HP_TRY(const auto output,
         views::CountersOutput::open(arguments.json ? "json" : arguments.format,
                                     arguments.output == "-" ? "/dev/stdout" : arguments.output));
  target.keeps_stdout_clean = output->is_for_programs();
  catch_stop_signals();

  const auto take = [&](const reach::Origin& origin,
                        const reach::CountersRequest::Answer& answer) -> Result<> {
    const std::string pod = target.is_several ? origin.pod : "";
    if (const auto* reached = std::get_if<reach::Reached>(&answer)) {
      output->begin(pod.empty() ? reached->description
                                : arguments.target.name + arguments.target.kube.selector);
    } else if (const auto* problem = std::get_if<reach::CountersRequest::Problem>(&answer)) {
      output->warn(pod.empty() ? problem->text : pod + ": " + problem->text);
    } else {
      return output->add(std::get<std::vector<counters::Reading>>(answer), pod);
    }
    return {};
  };
  Result<> drawn;
  const auto wants_more = [&] {
    if (drawn) drawn = output->add({}, "");
    return drawn && !output->wants_to_quit();
  };
  Result<> watched = reach::run(target, request, {take, wants_more});
  HP_CHECK(output->finish());
  return drawn ? watched : drawn;
}

}  // namespace

void add_counters_command(CommandLine& command_line) {
  Command& command = command_line.add("counters", "Watch the EventCounters and Meters of a .NET process");
  const auto arguments = std::make_shared<CountersArguments>();
  arguments->target.add_target_to(command, /*has_devices=*/true);
  arguments->target.add_options_to(command);
  command.option("--counters", "LIST", arguments->sources,
                 "SOURCE or SOURCE[COUNTER,...], with commas between (default System.Runtime)");
  command.option("--refresh-interval,--interval", "SECONDS", arguments->interval,
                 "Time between values (default 1)");
  command.option("-d,--duration", "TIME", arguments->duration, "Stop after this long");
  command.option("--format", "NAME", arguments->format, "table (default), csv, or json: one object a line");
  command.suggest("--format", "table csv json");
  command.option("-o,--output", "FILE", arguments->output, "Write to a .csv or .jsonl file instead");
  command.option("--maxTimeSeries,--max-time-series", "N", arguments->query.most_time_series, 1, 1'000'000,
                 "The most that the target keeps for its meters (default 1000)");
  command.option("--maxHistograms,--max-histograms", "N", arguments->query.most_histograms, 1, 1'000'000,
                 "The most of those that are histograms (default 10)");
  command.flag("--force", arguments->force, "Go on where that could get the target killed or deadlocked");
  command.flag("--json", arguments->json, "The same as --format json");
  arguments->target.add_pod_options_to(command);
  command.example(
      "  hotprobe counters 4711\n"
      "  hotprobe counters container/3f2a9c --counters 'System.Runtime[cpu-usage],Shop.Orders' -o shop.csv");
  command.run([arguments] { return watch_counters(*arguments); });
}

}  // namespace hotprobe::cli

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/targets/runtime_target.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/run_length.h"
#include "cli/views/counters_output.h"
#include "dotnet/counters/decoder.h"
#include "dotnet/counters/warm_up.h"
#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/nettrace/reader.h"

namespace hotprobe::cli {
namespace {

namespace counters = dotnet::counters;
namespace eventpipe = dotnet::eventpipe;
namespace nettrace = dotnet::nettrace;

constexpr uint32_t kCounterBufferMb = 10;
// Both come on top of two intervals, because a rate needs two looks.
constexpr int64_t kExplainAfterNs = 3 * kSecond;
constexpr int64_t kGiveUpAfterNs = 10 * kSecond;
constexpr int64_t kLongestIntervalNs = 86400 * kSecond;

struct CountersArguments {
  RuntimeArguments target;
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

class Monitor {
 public:
  Monitor(const counters::Query& query, RunLength length, CountersOutput& output)
      : decoder_(query),
        intervals_ns_(2 * kSecond * query.interval_seconds),
        length_(length),
        output_(output) {
    length_.begin();
  }

  Result<eventpipe::Ending> run(eventpipe::Session& session) {
    auto ending =
        session.run([&](std::string_view bytes) { return reader_.push(bytes); }, [&] { return !carry_on(); });
    pass_on();
    if (!shown_) return Failure(shown_.error());
    return ending;
  }

  // Warns of what stayed silent, and fails if that is everything.
  Result<> conclude() {
    const bool too_short = length_.elapsed_ns() < intervals_ns_;
    if (readings_ > 0) {
      if (!explained_ && !too_short) explain();
      return {};
    }
    std::string reasons;
    for (const std::string& reason : decoder_.explain_silence())
      reasons += (reasons.empty() ? "" : ". ") + reason;
    return fail("no counter gave a value in {}: {}", format_duration(length_.elapsed_ns()),
                too_short ? "the first can take two refresh intervals" : reasons);
  }

 private:
  bool carry_on() {
    pass_on();
    const int64_t overdue_ns = length_.elapsed_ns() - intervals_ns_;
    if (!explained_ && overdue_ns > kExplainAfterNs && (length_.is_timed() || decoder_.found_any()))
      explain();
    const bool hopeless = !length_.is_timed() && overdue_ns > kGiveUpAfterNs && !decoder_.found_any();
    return shown_ && !hopeless && !length_.is_over() && !output_.wants_to_quit();
  }

  void pass_on() {
    for (const std::string& problem : decoder_.take_problems()) output_.warn(problem);
    const std::vector<counters::Reading> readings = decoder_.take_readings();
    readings_ += readings.size();
    if (shown_) shown_ = output_.add(readings);
  }

  void explain() {
    explained_ = true;
    for (const std::string& reason : decoder_.explain_silence()) output_.warn(reason);
  }

  counters::Decoder decoder_;
  nettrace::Reader reader_{decoder_};
  int64_t intervals_ns_;
  RunLength length_;
  CountersOutput& output_;
  Result<> shown_;
  size_t readings_ = 0;
  bool explained_ = false;
};

Result<> watch_counters(CountersArguments& arguments) {
  // As in "dotnet-counters monitor -p PID".
  if (arguments.target.name == "monitor" || arguments.target.name == "collect") {
    if (std::exchange(arguments.target.name, "") == "collect" && arguments.format.empty() &&
        arguments.output.empty() && !arguments.json)
      arguments.format = "csv";
  }
  HP_CHECK(arguments.target.check());
  HP_TRY(counters::Query query, make_query(arguments));
  HP_TRY(const RunLength length, RunLength::parse(arguments.duration));
  if (arguments.json && !arguments.format.empty() && to_lower(trim(arguments.format)) != "json")
    return fail_usage("give either --json or --format {}, not both", arguments.format);
  HP_TRY(const auto output, CountersOutput::open(arguments.json ? "json" : arguments.format,
                                                 arguments.output == "-" ? "/dev/stdout" : arguments.output));
  catch_stop_signals();
  HP_TRY(const RuntimeTarget target, arguments.target.resolve(output->is_for_programs()));

  query.address(target.info.major());
  HP_TRY(const uint32_t buffer_mb,
         eventpipe::choose_buffer_mb(*target.endpoint, {kCounterBufferMb, 1, arguments.force}));
  HP_CHECK(counters::warm_up(target.peer(), query.providers(), arguments.force, stop_requested));
  HP_TRY(auto session,
         eventpipe::Session::start(*target.endpoint, {.buffer_mb = buffer_mb, .providers = query.providers()},
                                   answer_deadline()));
  HP_CHECK(target.resume());
  print_notice(
      fmt::format("Reading the counters of {}{}; Ctrl-C stops.", target.description, length.describe()));
  output->begin(target.description);

  Monitor monitor(query, length, *output);
  const Result<eventpipe::Ending> ending = monitor.run(session);
  const Result<> concluded = ending ? monitor.conclude() : Failure(ending.error());
  HP_CHECK(output->finish());
  const bool exited = target.report_command(ending == eventpipe::Ending::runtime_ended);
  if (ending && *ending != eventpipe::Ending::stopped && !exited)
    print_warning("the counters ended early: " + describe(*ending, *target.endpoint));
  return concluded;
}

}  // namespace

void add_counters_command(CommandLine& command_line) {
  Command& command = command_line.add("counters", "Watch the EventCounters and Meters of a .NET process");
  const auto arguments = std::make_shared<CountersArguments>();
  arguments->target.add_to(command);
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
  command.example(
      "  hotprobe counters 4711\n"
      "  hotprobe counters container/3f2a9c --counters 'System.Runtime[cpu-usage],Shop.Orders' -o shop.csv");
  command.run([arguments] { return watch_counters(*arguments); });
}

}  // namespace hotprobe::cli

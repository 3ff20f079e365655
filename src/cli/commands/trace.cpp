#include "analysis/call_recorder.h"
#include "analysis/call_selector.h"
#include "analysis/call_totals.h"
#include "base/encoding.h"
#include "base/text.h"
#include "capture/settings.h"
#include "cli/commands/call_sources.h"
#include "cli/commands/commands.h"
#include "cli/commands/mono_calls.h"
#include "cli/files/outputs.h"
#include "cli/targets/live_target.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/page.h"
#include "cli/views/call_printer.h"
#include "dotnet/mono/callspec.h"
#include "formats/output.h"

namespace hotprobe::cli {
namespace {

using php::trace::Filter;

constexpr int64_t kUntilStoppedNs = 3650 * (86400 * kSecond);
constexpr size_t kMostSavedCalls = 200'000;  // what a browser still opens in a few seconds
constexpr size_t kSummaryRows = 40;
constexpr int64_t kFewestSamplesOfACall = 5;

struct Arguments {
  TargetArguments target;
  std::string pid;
  std::vector<std::string> patterns;
  std::vector<std::string> functions;
  std::vector<std::string> classes;
  std::vector<std::string> urls;
  std::vector<std::string> phptrace_filters;
  std::string slower_than;
  std::string duration;
  std::string callspec;
  std::vector<std::string> outputs;
  int depth = wire::php::kMaxDepth;
  int most_calls = 0;
  std::string rate;
  bool summary = false;
  bool no_args = false;
  bool sampled = false;
  bool json = false;
};

// With -p, a port or a command, the first word is a pattern like the others.
void settle_target(Arguments& arguments) {
  if (arguments.pid.empty() && !arguments.target.is_command() && arguments.target.runtime().port.empty())
    return;
  if (std::string word = arguments.target.exchange_name(arguments.pid); !word.empty())
    arguments.patterns.push_back(std::move(word));
}

Result<Filter> make_filter(const Arguments& arguments) {
  Filter filter;
  for (const std::string& glob : arguments.patterns) HP_CHECK(filter.add(Filter::Kind::any_name, glob));
  for (const std::string& glob : arguments.functions) HP_CHECK(filter.add(Filter::Kind::function, glob));
  for (const std::string& glob : arguments.classes) HP_CHECK(filter.add(Filter::Kind::class_name, glob));
  for (const std::string& glob : arguments.urls) HP_CHECK(filter.add(Filter::Kind::url, glob));
  for (const std::string& text : arguments.phptrace_filters) HP_CHECK(filter.add_phptrace(text));
  return filter;
}

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(static_cast<int64_t>(count)), noun, count == 1 ? "" : "s");
}

std::string summary_json(const analysis::CallTotals& totals, const analysis::CallSelector& counts,
                         const CallSource& source) {
  std::string text = fmt::format(
      R"({{"sampled":{},"resolution_ns":{},"switch_ns":{},"calls":{},"requests":{},"dropped":{},"rows":[)",
      source.resolution_ns() != 0, source.resolution_ns(),
      source.switch_ns() ? std::to_string(*source.switch_ns()) : "null", counts.calls(), counts.requests(),
      counts.dropped());
  std::string_view separator = "\n";
  for (const analysis::CallTotals::Row& row : totals.rows()) {
    text += std::exchange(separator, ",\n");
    text += fmt::format(
        R"({{"name":{},"file":{},"calls":{},"threw":{},"total_ns":{},"self_ns":{},"mean_ns":{},"longest_ns":{}}})",
        json_string(row.callee->name), json_string(row.callee->frame.file), row.calls, row.threw,
        row.total_ns, row.self_ns, row.mean_ns(), row.longest_ns);
  }
  return text + "]}\n";
}

Result<> print_totals(const analysis::CallTotals& totals, int64_t resolution_ns) {
  const std::vector<analysis::CallTotals::Row> rows = totals.rows();
  if (rows.empty()) return {};
  const size_t shown = Terminal::of_stdout().columns == 0 ? rows.size() : std::min(rows.size(), kSummaryRows);
  Table table{
      {{"Calls"}, {"Self"}, {"Total"}, {"Mean"}, {"Longest"}, {"Threw"}, {"Function", Column::Fit::name}}};
  for (const auto& row : std::span(rows).first(shown)) {
    const profile::Callee& callee = *row.callee;
    // These have the same name in every file.
    const bool needs_file = callee.frame.function == "{main}" || callee.frame.function.ends_with("{closure}");
    table.rows.push_back(
        {format_count(static_cast<int64_t>(row.calls)), format_call_time(row.self_ns),
         format_call_time(row.total_ns), format_call_time(row.mean_ns()), format_call_time(row.longest_ns),
         Cell(row.threw == 0 ? "" : format_count(static_cast<int64_t>(row.threw)), Style::bad),
         needs_file ? fmt::format("{} in {}", callee.name, base_name(callee.frame.file)) : callee.name});
  }
  Page page;
  page.heading("Calls by self time",
               resolution_ns == 0 ? "" : "sampled, at a resolution of " + format_duration(resolution_ns));
  page.table(table);
  if (shown < rows.size())
    page.line({{fmt::format("{} more; a pipe or --json gets them all", rows.size() - shown), Style::faint}});
  return page.print();
}

void print_outcome(const analysis::CallSelector& counts, const CallSource& source, const Filter& filter) {
  const bool sampled = source.resolution_ns() != 0;
  print_notice(
      fmt::format("{}{}{}.", count_of(counts.calls(), sampled ? "sampled call" : "call"),
                  counts.requests() > 1 ? " in " + count_of(counts.requests(), "request") : "",
                  sampled ? "" : ", " + format_count(static_cast<int64_t>(counts.dropped())) + " dropped"));
  if (counts.dropped() > 0) {
    print_warning(source.advice_on_drops());
  } else if (counts.calls() == 0 && counts.too_fast() > 0) {
    print_warning(
        fmt::format("none of {} was slow enough; lower --slower-than", count_of(counts.too_fast(), "call")));
  } else if (counts.calls() == 0 && !source.why_no_calls().empty()) {
    print_warning(source.why_no_calls());
  } else if (counts.calls() == 0) {
    print_warning(fmt::format("{}the target was idle, or stayed in one call; hotprobe dump shows where it is",
                              filter.encoded().empty() ? "" : "nothing matched, or "));
  }
}

struct Traced {
  std::optional<capture::Launch> launch;
  std::vector<capture::Subject> subjects;  // none for MonoVM
  std::unique_ptr<CallSource> source;
  std::string description;  // empty for a file
  bool has_many_lanes = false;
};

bool is_file(const Arguments& arguments) {
  return names_trace_file(arguments.target.name());
}

bool is_mono(const Arguments& arguments) {
  return is_file(arguments) || arguments.target.runtime().is_endpoint_only();
}

Result<> check_flags(const Arguments& arguments) {
  HP_CHECK(arguments.target.check());
  if (is_mono(arguments) && (arguments.sampled || !arguments.rate.empty() || !arguments.urls.empty()))
    return fail_usage("--sampled, --rate and --url are for processes of this machine");
  if (!arguments.callspec.empty() && !arguments.target.runtime().is_endpoint_only())
    return fail_usage("--callspec is for a MonoVM app on a device or a port; here a PATTERN selects calls");
  if (arguments.target.runtime().startup && !is_device_target(arguments.target.name()))
    return fail_usage("--startup is for a device; elsewhere start the app suspended, or use -- COMMAND");
  if (is_file(arguments) && !arguments.duration.empty()) return fail_usage("-d is for a running target");
  return {};
}

Result<Traced> start_mono(const Arguments& arguments, const CallSourceOptions& options,
                          profile::CallNames& names, profile::CallSink& sink) {
  Traced traced;
  if (is_file(arguments)) {
    HP_TRY(traced.source, open_call_file(arguments.target.name(), options.trace, names, sink));
    return traced;
  }
  HP_TRY(const std::string setting,
         arguments.callspec.empty() ? Result<std::string>() : setting_for_callspec(arguments.callspec));
  HP_TRY(RuntimeTarget target, arguments.target.runtime().resolve(arguments.json));
  traced.description = target.description;
  HP_TRY(traced.source, start_mono_calls(std::move(target), setting, options.trace, names, sink));
  return traced;
}

Result<Traced> start(const Arguments& arguments, const CallSourceOptions& options, profile::CallNames& names,
                     profile::CallSink& sink) {
  if (is_mono(arguments)) return start_mono(arguments, options, names, sink);
  Traced traced;
  if (options.all) {
    HP_TRY(traced.subjects, all_php_subjects());
  } else {
    HP_TRY(LiveTarget target, arguments.target.resolve(arguments.json));
    if (target.launch) traced.launch.emplace(std::move(*target.launch));
    traced.subjects.push_back(std::move(target.subject));
  }
  const capture::Subject& first = traced.subjects.front();
  traced.description = options.all ? "all PHP processes" : describe(first);
  traced.has_many_lanes = options.all || first.is_master() || !first.php();
  HP_TRY(traced.source, start_call_source(traced.subjects, options, names, sink));
  return traced;
}

void announce(const std::string& whom, int64_t resolution_ns, int64_t slower_than_ns) {
  if (whom.empty()) return;
  if (resolution_ns == 0) return print_notice(fmt::format("Tracing {}; Ctrl-C stops.", whom));
  print_notice(fmt::format("Sampling {} every {}, for calls of {} or more; Ctrl-C stops.", whom,
                           format_duration(resolution_ns), format_duration(slower_than_ns)));
}

// Without a target, --callspec gives the line for the app's environment.
Result<> print_setting(const Arguments& arguments) {
  HP_TRY(const std::string setting, setting_for_callspec(arguments.callspec));
  print_warning(dotnet::mono::callspec_hazard(0));
  if (!arguments.json) return print_result(setting + "\n");
  return print_result(
      fmt::format("{{\"MONO_DIAGNOSTICS\":{}}}\n", json_string(setting.substr(setting.find('=') + 1))));
}

Result<> trace(Arguments arguments) {
  settle_target(arguments);
  const RuntimeArguments& words = arguments.target.runtime();
  if (!arguments.callspec.empty() && words.name.empty() && words.port.empty() && words.command.empty())
    return print_setting(arguments);
  HP_CHECK(check_flags(arguments));
  const bool saves = !arguments.outputs.empty();
  const bool streams = !arguments.summary && !saves;
  CallSourceOptions options{.all = to_lower(arguments.target.name()) == "all", .sampled = arguments.sampled};
  if (!arguments.rate.empty()) {
    const Result<double> rate_hz = capture::parse_rate(arguments.rate, 1, 1000);
    if (!rate_hz) return fail_usage("--rate: {}", rate_hz.error().message);
    options.rate_hz = static_cast<int>(*rate_hz);
  }
  HP_TRY(options.trace.filter, make_filter(arguments));
  options.trace.with_values = !arguments.no_args && (streams || saves);
  options.trace.max_depth = arguments.depth;
  analysis::CallSelector::Options selection;
  if (arguments.most_calls > 0) selection.most_calls = arguments.most_calls;
  if (!arguments.slower_than.empty()) {
    HP_TRY(selection.slower_than_ns, parse_duration(arguments.slower_than));
  }
  HP_TRY(const int64_t duration_ns,
         arguments.duration.empty() ? Result<int64_t>(kUntilStoppedNs) : parse_duration(arguments.duration));
  if (duration_ns == 0) return fail_usage("the duration must be more than 0");
  catch_stop_signals();
  HP_TRY(Outputs outputs, Outputs::open(arguments.outputs, {.event = profile::Event::wall, .live = false}));

  const int64_t start_ns = unix_ns();
  profile::CallNames names;
  analysis::CallSelector selector;
  HP_TRY(const Traced traced, start(arguments, options, names, selector));
  CallSource* const source = traced.source.get();
  const int64_t resolution_ns = source->resolution_ns();
  if (arguments.slower_than.empty()) selection.slower_than_ns = kFewestSamplesOfACall * resolution_ns;
  selector.set_options(selection);

  const bool has_arguments = options.trace.with_values && resolution_ns == 0 && !is_mono(arguments);
  const auto printer = CallPrinter::create({.json = arguments.json,
                                            .with_values = has_arguments,
                                            .name_lanes = traced.has_many_lanes,
                                            .resolution_ns = resolution_ns});
  analysis::CallTotals totals;
  analysis::CallRecorder recorder(
      std::string(resolution_ns == 0 ? profile::kExactCallsEngine : profile::kSampledCallsEngine),
      source->start_ns().value_or(start_ns), kMostSavedCalls);
  selector.add_sink(streams ? static_cast<profile::CallSink&>(*printer) : totals);
  if (saves) selector.add_sink(recorder);
  announce(traced.description, resolution_ns, selection.slower_than_ns);

  std::vector<std::string> notes;
  const auto print_notes = [&] {
    for (std::string& note : source->take_notes()) print_warning(notes.emplace_back(std::move(note)));
  };
  const auto wants_more = [&] { return printer->flush() && !selector.done() && !recorder.full(); };
  for (const Deadline end = Deadline::after(duration_ns);
       !end.passed() && !stop_requested() && wants_more() && source->run_briefly();) {
    print_notes();
  }
  const Result<> stopped = source->stop(wants_more());
  HP_CHECK(printer->flush());
  print_notes();
  if (!source->partial_reason().empty())
    print_warning("the trace is incomplete: " + source->partial_reason());

  Result<> saved;
  if (saves) {
    profile::Recording recording = recorder.finish(is_file(arguments) ? 0 : unix_ns());
    recording.partial_reason = source->partial_reason();
    if (recorder.full()) {
      recording.partial_reason = "a file holds " + count_of(kMostSavedCalls, "call") + " at most, and " +
                                 format_bytes(analysis::CallRecorder::kMostValueBytes) + " of values";
      print_warning("stopped early: " + recording.partial_reason +
                    "; a PATTERN or --slower-than leaves fewer" +
                    (is_file(arguments) ? ", and hotprobe convert adds them all up" : ""));
    }
    if (resolution_ns != 0) notes.push_back("the calls were sampled every " + format_duration(resolution_ns));
    recording.notes = notes;
    saved = outputs.add(std::move(recording));
    if (Result<> finished = outputs.finish(); saved) saved = std::move(finished);
  }
  if (!streams) {
    HP_CHECK(arguments.json ? print_result(summary_json(totals, selector, *source))
                            : print_totals(totals, resolution_ns));
  }
  print_outcome(selector, *source, options.trace.filter);
  for (const std::string& path : outputs.saved()) print_notice("Saved " + path);
  return saved ? stopped : saved;
}

}  // namespace

void add_trace_command(CommandLine& command_line) {
  auto arguments = std::make_shared<Arguments>();
  Command& command = command_line.add(
      "trace", "Print calls as they happen; the TARGET may also be `all` PHP processes, or a MonoVM trace");
  arguments->target.runtime().add_target_to(command);
  command.further_arguments("PATTERN", arguments->patterns,
                            "Only these functions or classes: strlen, Cart, 'Cart::*', 'App\\Db\\*'");
  command.option("--function", "GLOB", arguments->functions, "Only functions and methods of this name");
  command.option("--class", "GLOB", arguments->classes, "Only methods of this class");
  command.option("--url", "TEXT", arguments->urls,
                 "Only requests whose path contains this, or matches it with *");
  command.option("--slower-than", "TIME", arguments->slower_than,
                 "Only calls that take this long: 500us, 10ms");
  command.option("--depth", "N", arguments->depth, 1, wire::php::kMaxDepth, "Only N levels of calls");
  command.option("-n,-l,--limit", "N", arguments->most_calls, 1, INT32_MAX, "Stop after N calls");
  command.option("-d,--duration", "TIME", arguments->duration, "Stop after this long (default: at Ctrl-C)");
  command.flag("--summary", arguments->summary, "Print counts and times by function instead of each call");
  command.flag("--no-args", arguments->no_args, "Leave out arguments, results and messages");
  command.option("-o,--output", "FILE", arguments->outputs,
                 "Save the calls and print the summary: .hotprobe .html .speedscope.json .trace.json");
  command.flag("--json", arguments->json, "Print one JSON object a line, or the summary as one");
  command.flag("--sampled", arguments->sampled, "Infer slow calls from samples, as without the extension");
  command.option("--rate", "HZ", arguments->rate,
                 "Samples a second for that (default 1000; 500 for pools, 100 for .NET)");
  command.option("-p,--pid,--process-id", "PID|all", arguments->pid, "The TARGET, as phptrace spells it");
  RuntimeArguments& runtime = arguments->target.runtime();
  command.option("--callspec", "SPEC", arguments->callspec,
                 "MonoVM: check this choice of methods, and give the MONO_DIAGNOSTICS that the app needs");
  command.option("--diagnostic-port,--dport", "PATH[,connect]", runtime.port,
                 "MonoVM: listen on this socket for a runtime, or connect to it");
  command.flag("--startup", runtime.startup, "On a device: start the app anew, and trace it from its start");
  runtime.device.add_to(command);
  command.option("-f,--filter", "FILTER", arguments->phptrace_filters,
                 "type=url|function|class,content=TEXT, as phptrace spells it");
  command.example(
      "  hotprobe trace 4711 -n 100\n"
      "  hotprobe trace name/php-fpm 'PDO*' 'curl_*' --slower-than 50ms\n"
      "  hotprobe trace all --url /checkout -d 10s -o checkout.html\n"
      "  hotprobe trace android/com.example.shop --callspec Shop --summary\n"
      "  hotprobe trace calls.nettrace 'Cart.*' -o cart.html");
  command.run([arguments] { return trace(*arguments); });
}

}  // namespace hotprobe::cli

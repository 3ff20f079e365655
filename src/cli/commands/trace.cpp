#include "analysis/call_censor.h"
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
#include "cli/targets/drivers.h"
#include "cli/targets/live_target.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/page.h"
#include "cli/views/call_printer.h"
#include "cli/views/call_summary.h"
#include "dotnet/mono/callspec.h"
#include "php/driver.h"

namespace hotprobe::cli {
namespace {

using php::trace::Filter;

constexpr int64_t kEndlessTraceNs = 3650 * (86400 * kSecond);
constexpr size_t kBacklogBytes = 256 << 20;  // five million calls without values
constexpr int64_t kFewestSamplesOfACall = 5;

struct TraceArguments {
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
  bool save_args = false;
  bool sampled = false;
  bool json = false;
};

// With -p, a port or a command, the first word is a pattern like the others.
void settle_target(TraceArguments& arguments) {
  if (arguments.pid.empty() && !arguments.target.is_command() && arguments.target.runtime().port.empty())
    return;
  if (std::string word = arguments.target.exchange_name(arguments.pid); !word.empty())
    arguments.patterns.push_back(std::move(word));
}

Result<Filter> make_filter(const TraceArguments& arguments) {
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

struct Traced {
  std::unique_ptr<StartedCommand> command;
  std::vector<runtime::Subject> subjects;  // none for MonoVM
  std::unique_ptr<CallSource> source;
  std::string description;  // empty for a file
  bool has_many_lanes = false;

  bool is_php() const { return !subjects.empty() && php::runtime_of(subjects.front()) != nullptr; }
};

std::string why_nothing_is_shown(const analysis::CallSelector& counts, const Traced& traced,
                                 const Filter& filter, int64_t slower_than_ns) {
  constexpr std::string_view kAwaits =
      "; the time that a method spends in an await is on no thread's stack, so trace sees only calls that "
      "block or compute";
  const CallSource& source = *traced.source;
  if (counts.too_fast() > 0) {
    const bool sampled = source.resolution_ns() != 0;
    return fmt::format("no call lasted {}, and the longest {}{}{}", format_call_time(slower_than_ns),
                       sampled ? "about " : "", format_call_time(counts.longest_too_fast_ns()),
                       traced.is_php() ? "; --slower-than sets that limit" : kAwaits);
  }
  if (!source.why_no_calls().empty()) return source.why_no_calls();
  return fmt::format("{}the target was idle{}", filter.encoded().empty() ? "" : "nothing matched, or ",
                     traced.is_php() ? ", or stayed in one call; hotprobe dump shows where it is" : kAwaits);
}

std::string count_line(const analysis::CallSelector& counts, const CallSource& source) {
  if (source.resolution_ns() != 0)
    return count_of(counts.calls(), "sampled stay") + " on the stack; each is one call or more.";
  const uint64_t missed = source.missed_forks();
  return fmt::format("{}{}, {} dropped{}.", count_of(counts.calls(), "call"),
                     counts.requests() > 1 ? " in " + count_of(counts.requests(), "request") : "",
                     format_count(static_cast<int64_t>(counts.dropped())),
                     missed > 0 ? ", and those of " + count_of(missed, "fork") + " missed" : "");
}

bool is_file(const TraceArguments& arguments) {
  return names_trace_file(arguments.target.name());
}

bool is_mono(const TraceArguments& arguments) {
  return is_file(arguments) || arguments.target.runtime().is_endpoint_only();
}

Result<> check_trace_flags(const TraceArguments& arguments, const Filter& filter) {
  HP_CHECK(arguments.target.check());
  if (is_mono(arguments) && (arguments.sampled || !arguments.rate.empty() || filter.has_urls()))
    return fail_usage("--sampled, --rate and --url are for processes of this machine");
  if (!arguments.callspec.empty() && !arguments.target.runtime().is_endpoint_only())
    return fail_usage("--callspec is for a MonoVM app on a device or a port; here a PATTERN selects calls");
  if (arguments.target.runtime().startup && !is_device_target(arguments.target.name()))
    return fail_usage("--startup is for a device; elsewhere start the app suspended, or use -- COMMAND");
  if (is_file(arguments) && !arguments.duration.empty()) return fail_usage("-d is for a running target");
  if (arguments.save_args && arguments.outputs.empty()) return fail_usage("--save-args goes with -o FILE");
  if (arguments.save_args && (arguments.no_args || arguments.sampled))
    return fail_usage("--no-args and --sampled leave no values for --save-args");
  return {};
}

Result<Traced> start_mono(const TraceArguments& arguments, const CallSourceOptions& options,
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

Result<Traced> start(const TraceArguments& arguments, const CallSourceOptions& options,
                     const CallConsumer& consumer) {
  if (is_mono(arguments)) return start_mono(arguments, options, consumer.names, consumer.sink);
  Traced traced;
  if (options.all) {
    HP_TRY(traced.subjects, all_php_subjects());
  } else {
    std::optional<php::trace::Gate> gate;
    if (arguments.target.is_command() && !options.sampled) {
      HP_TRY(gate, php::trace::Gate::open());
    }
    HP_TRY(LiveTarget target, arguments.target.resolve(all_drivers(), arguments.json));
    if (target.launch)
      traced.command =
          std::make_unique<StartedCommand>(StartedCommand{std::move(*target.launch), std::move(gate)});
    traced.subjects.push_back(std::move(target.subject));
  }
  const runtime::Subject& first = traced.subjects.front();
  if (!traced.is_php() && options.trace.filter.has_urls()) {
    return fail_usage(
        "--url is for PHP: the stacks of a .NET process do not say which request they serve; "
        "name the handler's class or method as a PATTERN instead");
  }
  traced.description = options.all ? "all PHP processes" : describe(first);
  traced.has_many_lanes = options.all || is_pool(first) || !traced.is_php();
  HP_TRY(traced.source, start_call_source(traced.subjects, traced.command.get(), options, consumer));
  return traced;
}

analysis::CallCensor::Masks masks_for(const Traced& traced, KnownSecrets& secrets) {
  const auto php_values = [&secrets](profile::Values values) {
    return php::trace::render_masked(values.bytes, secrets);
  };
  const auto message = [&secrets](profile::Values values) { return secrets.mask(values.text()); };
  analysis::CallCensor::Masks masks{message,
                                    [&secrets](std::string_view path) { return secrets.mask(path); }};
  if (traced.is_php()) masks.values = php_values;
  return masks;
}

void announce(const std::string& whom, int64_t resolution_ns, int64_t slower_than_ns) {
  if (whom.empty()) return;
  if (resolution_ns == 0) return print_notice(fmt::format("Tracing {}; Ctrl-C stops.", whom));
  print_notice(fmt::format(
      "Sampling {} every {}{}; Ctrl-C stops.", whom, format_duration(resolution_ns),
      slower_than_ns == 0 ? "" : ", for calls of " + format_duration(slower_than_ns) + " or more"));
}

// Without a target, --callspec gives the line for the app's environment.
Result<> print_setting(const TraceArguments& arguments) {
  HP_TRY(const std::string setting, setting_for_callspec(arguments.callspec));
  print_warning(dotnet::mono::callspec_hazard(0));
  if (!arguments.json) return print_result(setting + "\n");
  return print_result(
      fmt::format("{{\"MONO_DIAGNOSTICS\":{}}}\n", json_string(setting.substr(setting.find('=') + 1))));
}

Result<> trace(TraceArguments arguments) {
  settle_target(arguments);
  const RuntimeArguments& words = arguments.target.runtime();
  if (!arguments.callspec.empty() && words.name.empty() && words.port.empty() && words.command.empty())
    return print_setting(arguments);
  const bool saves = !arguments.outputs.empty();
  const bool streams = !arguments.summary && !saves;
  CallSourceOptions options{.all = to_lower(arguments.target.name()) == "all", .sampled = arguments.sampled};
  if (!arguments.rate.empty()) {
    const Result<double> rate_hz = capture::parse_rate(arguments.rate, 1, 1000);
    if (!rate_hz) return fail_usage("--rate: {}", rate_hz.error().message);
    options.rate_hz = static_cast<int>(*rate_hz);
  }
  HP_TRY(options.trace.filter, make_filter(arguments));
  HP_CHECK(check_trace_flags(arguments, options.trace.filter));
  options.trace.with_values = streams ? !arguments.no_args : arguments.save_args;
  options.trace.backlog_bytes = saves ? kBacklogBytes : 0;
  options.trace.max_depth = arguments.depth;
  analysis::CallSelector::Options selection;
  if (arguments.most_calls > 0) selection.most_calls = arguments.most_calls;
  if (!arguments.slower_than.empty()) {
    HP_TRY(selection.slower_than_ns, parse_duration(arguments.slower_than));
  }
  HP_TRY(const int64_t duration_ns,
         arguments.duration.empty() ? Result<int64_t>(kEndlessTraceNs) : parse_duration(arguments.duration));
  if (duration_ns == 0) return fail_usage("the duration must be more than 0");
  catch_stop_signals();
  HP_TRY(Outputs outputs,
         Outputs::open(arguments.outputs, {.event = profile::Event::wall,
                                           .live = false,
                                           .readers = arguments.save_args ? AtomicFile::Readers::owner
                                                                          : AtomicFile::Readers::by_umask}));

  const int64_t start_ns = unix_ns();
  profile::CallNames names;
  analysis::CallSelector selector;
  KnownSecrets secrets;
  HP_TRY(const Traced traced, start(arguments, options, {names, selector, secrets}));
  CallSource* const source = traced.source.get();
  const int64_t resolution_ns = source->resolution_ns();
  // A single short stay is noise, but a sum needs them all.
  if (arguments.slower_than.empty() && streams)
    selection.slower_than_ns = kFewestSamplesOfACall * resolution_ns;
  selector.set_options(selection);

  const bool has_arguments = options.trace.with_values && resolution_ns == 0 && !is_mono(arguments);
  const auto printer = CallPrinter::create({.json = arguments.json,
                                            .with_values = has_arguments,
                                            .name_lanes = traced.has_many_lanes,
                                            .resolution_ns = resolution_ns});
  analysis::CallTotals totals;
  Result<> saved;
  const auto save = [&](profile::Recording&& chunk) {
    if (Result<> added = outputs.add(std::move(chunk)); saved) saved = std::move(added);
  };
  analysis::CallRecorder recorder({.start_ns = source->start_ns().value_or(start_ns),
                                   .resolution_ns = resolution_ns,
                                   .with_values = arguments.save_args},
                                  save);
  profile::CallSink& shown = streams ? static_cast<profile::CallSink&>(*printer) : recorder;
  analysis::CallCensor censor(masks_for(traced, secrets), shown);
  if (!streams) selector.add_sink(totals);
  if (streams || saves) selector.add_sink(options.trace.with_values && resolution_ns == 0 ? censor : shown);
  announce(traced.description, resolution_ns, selection.slower_than_ns);

  std::vector<std::string> notes;
  const auto print_notes = [&] {
    for (std::string& note : source->take_notes()) print_warning(notes.emplace_back(std::move(note)));
  };
  const auto wants_more = [&] { return printer->flush() && !selector.done() && saved; };
  for (const Deadline end = Deadline::after(duration_ns);
       !end.passed() && !stop_requested() && wants_more() && source->run_briefly();) {
    if (streams) censor.release_until(monotonic_ns());
    print_notes();
  }
  const Result<> stopped = source->stop(wants_more());
  censor.release_all();
  HP_CHECK(printer->flush());
  print_notes();
  if (!source->partial_reason().empty())
    print_warning("the trace is incomplete: " + source->partial_reason());

  if (saves) {
    profile::Recording last = recorder.finish(is_file(arguments) ? 0 : unix_ns());
    last.partial_reason =
        saved ? source->partial_reason() : "tracing stopped when a file could not be written";
    if (resolution_ns != 0) {
      notes.push_back("the calls were sampled every " + format_duration(resolution_ns) +
                      ", so short ones are missing, and several in a row can look like one");
    }
    last.notes.clear();
    for (std::string& note : notes) last.notes.emplace_back(std::move(note));
    save(std::move(last));
    if (Result<> finished = outputs.finish(); saved) saved = std::move(finished);
  }
  if (!streams) {
    const CallSummary summary{totals, selector, resolution_ns, source->switch_ns()};
    HP_CHECK(arguments.json ? print_result(call_summary_json(summary)) : print_call_summary(summary));
  }
  print_notice(count_line(selector, *source));
  if (selector.dropped() > 0) {
    print_warning(source->advice_on_drops());
  } else if (selector.calls() == 0) {
    print_warning(why_nothing_is_shown(selector, traced, options.trace.filter, selection.slower_than_ns));
  }
  if (const int status = traced.command ? traced.command->launch.exit_status().value_or(0) : 0; status != 0)
    print_warning("the command " + describe_exit(status));
  for (const std::string& path : outputs.saved()) print_notice("Saved " + path);
  return saved ? stopped : saved;
}

}  // namespace

void add_trace_command(CommandLine& command_line) {
  auto arguments = std::make_shared<TraceArguments>();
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
  command.flag("--save-args", arguments->save_args,
               "Also save arguments, results and messages, in files that only you can read");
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

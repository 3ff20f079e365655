#include "reach/trace.h"

#include "analysis/call_censor.h"
#include "analysis/call_recorder.h"
#include "analysis/call_selector.h"
#include "base/messages.h"
#include "base/text.h"
#include "php/driver.h"
#include "reach/call_sources.h"
#include "reach/mono_calls.h"
#include "reach/process.h"
#include "views/call_printer.h"

namespace hotprobe::reach {
namespace {

using php::trace::Filter;
using views::format_call_time;

constexpr size_t kBacklogBytes = 256 << 20;  // five million calls without values
constexpr int64_t kFewestSamplesOfACall = 5;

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
      "block or compute. hotprobe dump shows what is awaited now, and record -e requests how long it takes";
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

bool is_mono(const Target& target) {
  return names_trace_file(target.name) || target.is_endpoint_only();
}

Result<Traced> start_mono(const Target& target, const TraceRequest& request, const CallSourceOptions& options,
                          const CallConsumer& consumer) {
  Traced traced;
  if (names_trace_file(target.name)) {
    HP_TRY(traced.source, open_call_file(target.name, options.trace, consumer.names, consumer.sink));
    return traced;
  }
  HP_TRY(const std::string setting,
         request.callspec.empty() ? Result<std::string>() : setting_for_callspec(request.callspec));
  HP_TRY(Connection runtime, connect(target));
  traced.description = runtime.description;
  HP_TRY(traced.source,
         start_mono_calls(std::move(runtime), setting, options.trace, consumer.names, consumer.sink));
  return traced;
}

Result<Traced> start_local(const Target& target, const CallSourceOptions& options,
                           const CallConsumer& consumer) {
  Traced traced;
  if (options.all) {
    HP_TRY(traced.subjects, all_php_subjects());
  } else {
    std::optional<php::trace::Gate> gate;
    if (!target.command.empty() && !options.sampled) {
      HP_TRY(gate, php::trace::Gate::open());
    }
    HP_TRY(LocalProcess found, find_process(target));
    if (found.launch)
      traced.command =
          std::make_unique<StartedCommand>(StartedCommand{std::move(*found.launch), std::move(gate)});
    traced.subjects.push_back(std::move(found.subject));
  }
  const runtime::Subject& first = traced.subjects.front();
  if (!traced.is_php() && options.trace.filter.has_urls()) {
    return fail_usage(
        "--url is for PHP: the stacks of a .NET process do not say which request they serve; "
        "name the handler's class or method as a PATTERN instead");
  }
  traced.description = options.all ? "all PHP processes" : first.description();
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

// The last chunk, with all that is known of the trace's gaps.
profile::Recording conclude_calls(profile::Recording last, const CallSource& source,
                                  std::vector<std::string> notes) {
  last.partial_reason = source.partial_reason();
  if (source.resolution_ns() != 0) {
    notes.push_back("the calls were sampled every " + format_duration(source.resolution_ns()) +
                    ", so short ones are missing, and several in a row can look like one");
  }
  last.notes.clear();
  for (std::string& note : notes) last.notes.emplace_back(std::move(note));
  return last;
}

}  // namespace

Result<Filter> TraceRequest::filter() const {
  Filter made;
  for (const std::string& glob : patterns) HP_CHECK(made.add(Filter::Kind::any_name, glob));
  for (const std::string& glob : functions) HP_CHECK(made.add(Filter::Kind::function, glob));
  for (const std::string& glob : classes) HP_CHECK(made.add(Filter::Kind::class_name, glob));
  for (const std::string& glob : urls) HP_CHECK(made.add(Filter::Kind::url, glob));
  for (const std::string& text : phptrace_filters) HP_CHECK(made.add_phptrace(text));
  return made;
}

Result<> serve(const Target& target, const TraceRequest& request, const Listener<TraceRequest>& answer) {
  CallSourceOptions options{
      .all = to_lower(target.name) == "all", .sampled = request.sampled, .rate_hz = request.rate_hz};
  HP_TRY(options.trace.filter, request.filter());
  options.trace.with_values = request.with_values;
  options.trace.backlog_bytes = request.saves ? kBacklogBytes : 0;
  options.trace.max_depth = request.depth;

  const int64_t start_ns = unix_ns();
  profile::CallNames names;
  analysis::CallSelector selector;
  KnownSecrets secrets;
  const CallConsumer consumer{names, selector, secrets};
  HP_TRY(const Traced traced, is_mono(target) ? start_mono(target, request, options, consumer)
                                              : start_local(target, options, consumer));
  CallSource& source = *traced.source;
  const int64_t resolution_ns = source.resolution_ns();
  // A single short stay is noise, but a sum needs them all.
  const int64_t slower_than_ns =
      request.slower_than_ns.value_or(request.streams ? kFewestSamplesOfACall * resolution_ns : 0);
  selector.set_options({slower_than_ns, request.most_calls > 0 ? request.most_calls : UINT64_MAX});

  const bool has_values = request.with_values && resolution_ns == 0;
  const auto printer = views::CallPrinter::create(
      {.print = [&](std::string lines) { return answer(TraceRequest::Lines{std::move(lines)}); },
       .json = request.json,
       .colour = request.colour,
       .with_values = has_values && !is_mono(target),
       .name_lanes = traced.has_many_lanes,
       .resolution_ns = resolution_ns});
  Result<> sent;
  const auto send = [&](profile::Recording&& chunk) {
    if (sent) sent = answer(std::move(chunk));
  };
  analysis::CallRecorder recorder({.start_ns = source.start_ns().value_or(start_ns),
                                   .resolution_ns = resolution_ns,
                                   .with_values = request.with_values},
                                  send);
  profile::CallSink& shown = request.streams ? static_cast<profile::CallSink&>(*printer) : recorder;
  analysis::CallCensor censor(masks_for(traced, secrets), shown);
  analysis::CallTotals totals;
  if (!request.streams) selector.add_sink(totals);
  if (request.streams || request.saves) selector.add_sink(has_values ? censor : shown);
  announce(traced.description, resolution_ns, slower_than_ns);

  std::vector<std::string> notes;
  const auto print_notes = [&] {
    for (std::string& note : source.take_notes()) print_warning(notes.emplace_back(std::move(note)));
  };
  const auto wants_more = [&] { return printer->flush() && !selector.done() && sent && answer.wants_more(); };
  RunLength length = request.length;
  for (length.begin(); !length.is_over() && wants_more() && source.run_briefly();) {
    if (request.streams) censor.release_until(monotonic_ns());
    print_notes();
  }
  Result<> stopped = source.stop(wants_more());
  censor.release_all();
  HP_CHECK(printer->flush());
  print_notes();
  if (!source.partial_reason().empty()) print_warning("the trace is incomplete: " + source.partial_reason());

  if (request.saves)
    send(conclude_calls(recorder.finish(names_trace_file(target.name) ? 0 : unix_ns()), source,
                        std::move(notes)));
  HP_CHECK(sent);
  if (!request.streams) {
    HP_CHECK(answer(analysis::CallSummary{totals.rows(), selector.calls(), selector.requests(),
                                          selector.dropped(), resolution_ns, source.switch_ns()}));
  }
  print_notice(count_line(selector, source));
  if (selector.dropped() > 0) {
    print_warning(source.advice_on_drops());
  } else if (selector.calls() == 0) {
    print_warning(why_nothing_is_shown(selector, traced, options.trace.filter, slower_than_ns));
  }
  if (const int status = traced.command ? traced.command->launch.exit_status().value_or(0) : 0; status != 0)
    print_warning("the command " + describe_exit(status));
  return stopped;
}

}  // namespace hotprobe::reach

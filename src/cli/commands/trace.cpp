#include "reach/trace.h"
#include "base/encoding.h"
#include "base/messages.h"
#include "base/text.h"
#include "capture/settings.h"
#include "cli/commands/commands.h"
#include "cli/flags/target_flags.h"
#include "dotnet/mono/callspec.h"
#include "files/outputs.h"
#include "reach/mono_calls.h"
#include "views/call_summary.h"
#include "views/pod_sections.h"

namespace hotprobe::cli {
namespace {

using reach::TraceRequest;

struct TraceArguments {
  TargetFlags target;
  TraceRequest request{.depth = wire::php::kMaxDepth};
  std::string pid;
  std::string slower_than;
  std::string duration;
  std::string rate;
  std::vector<std::string> outputs;
  bool summary = false;
  bool no_args = false;
  bool save_args = false;
};

// Where something else names the target, the first word is a pattern like the others.
void settle_target(TraceArguments& arguments) {
  TargetFlags& target = arguments.target;
  const bool selects_pods = !target.kube.selector.empty() && !target.names_pods();
  if (arguments.pid.empty() && target.command.empty() && target.port.empty() && !selects_pods) return;
  if (std::string word = std::exchange(target.name, arguments.pid); !word.empty())
    arguments.request.patterns.push_back(std::move(word));
}

Result<> check_trace_flags(const TraceArguments& arguments, const reach::Target& target) {
  const TraceRequest& request = arguments.request;
  HP_TRY(const php::trace::Filter filter, request.filter());
  const bool is_file = !target.pods && reach::names_trace_file(target.name);
  if ((is_file || target.is_endpoint_only()) &&
      (request.sampled || !arguments.rate.empty() || filter.has_urls()))
    return fail_usage("--sampled, --rate and --url are for processes of this machine");
  if (!request.callspec.empty() && !target.is_endpoint_only())
    return fail_usage("--callspec is for a MonoVM app on a device or a port; here a PATTERN selects calls");
  if (is_file && !arguments.duration.empty()) return fail_usage("-d is for a running target");
  if (arguments.save_args && arguments.outputs.empty()) return fail_usage("--save-args goes with -o FILE");
  if (arguments.save_args && (arguments.no_args || request.sampled))
    return fail_usage("--no-args and --sampled leave no values for --save-args");
  return {};
}

Result<TraceRequest> make_trace_request(const TraceArguments& arguments) {
  TraceRequest request = arguments.request;
  request.saves = !arguments.outputs.empty();
  request.streams = !arguments.summary && !request.saves;
  request.with_values = request.streams ? !arguments.no_args : arguments.save_args;
  request.colour = views::Terminal::of_stdout().colour;
  if (!arguments.rate.empty()) {
    const Result<double> rate_hz = capture::parse_rate(arguments.rate, 1, 1000);
    if (!rate_hz) return fail_usage("--rate: {}", rate_hz.error().message);
    request.rate_hz = static_cast<int>(*rate_hz);
  }
  if (!arguments.slower_than.empty()) {
    HP_TRY(request.slower_than_ns, parse_duration(arguments.slower_than));
  }
  HP_TRY(request.length, RunLength::parse(arguments.duration));
  return request;
}

// Without a target, --callspec gives the line for the app's environment.
Result<> print_setting(const TraceRequest& request) {
  HP_TRY(const std::string setting, reach::setting_for_callspec(request.callspec));
  print_warning(dotnet::mono::callspec_hazard(0));
  if (!request.json) return views::print_result(setting + "\n");
  return views::print_result(
      fmt::format("{{\"MONO_DIAGNOSTICS\":{}}}\n", json_string(setting.substr(setting.find('=') + 1))));
}

// Shows and saves the answers of one process, or of several pods.
class TraceAnswers {
 public:
  TraceAnswers(files::Outputs outputs, bool several, bool json)
      : outputs_(std::move(outputs)), several_(several), json_(json) {}

  Result<> take(const reach::Origin& origin, TraceRequest::Answer answer) {
    if (const auto* lines = std::get_if<TraceRequest::Lines>(&answer))
      return views::print_result(several_ ? views::with_pod_in_each_line(lines->text, origin.pod, json_)
                                          : lines->text);
    if (const auto* summary = std::get_if<analysis::CallSummary>(&answer)) {
      if (!several_) return print(*summary, "");
      sum_.add(*summary);
      ++summed_;
      return {};
    }
    auto& chunk = std::get<profile::Recording>(answer);
    if (!saved_) chunk.partial_reason = "tracing stopped when a file could not be written";
    has_chunks_ = true;
    keep(outputs_.add(std::move(chunk)));
    return {};
  }

  bool can_save() const { return saved_.has_value(); }

  Result<> finish() {
    if (has_chunks_) keep(outputs_.finish());
    if (summed_ > 0) keep(print(sum_, views::sum_of_pods(summed_)));
    for (const std::string& path : outputs_.saved()) print_notice("Saved " + path);
    return saved_;
  }

 private:
  Result<> print(const analysis::CallSummary& summary, const std::string& whose) const {
    return json_ ? views::print_result(views::call_summary_json(summary))
                 : views::print_call_summary(summary, whose);
  }

  void keep(Result<> step) {
    if (saved_) saved_ = std::move(step);
  }

  files::Outputs outputs_;
  bool several_;
  bool json_;
  bool has_chunks_ = false;
  Result<> saved_;
  analysis::CallSummary sum_;
  size_t summed_ = 0;
};

Result<> trace(runtime::Drivers drivers, TraceArguments& arguments) {
  settle_target(arguments);
  const TargetFlags& flags = arguments.target;
  if (!arguments.request.callspec.empty() && !flags.names_any()) return print_setting(arguments.request);
  if (flags.startup && !reach::Target{flags.name}.is_device())
    return fail_usage("--startup is for a device; elsewhere start the app suspended, or use -- COMMAND");
  HP_TRY(const reach::Target target, flags.target(drivers, arguments.request.json));
  HP_CHECK(check_trace_flags(arguments, target));
  HP_TRY(const TraceRequest request, make_trace_request(arguments));
  catch_stop_signals();
  const auto readers = arguments.save_args ? AtomicFile::Readers::owner : AtomicFile::Readers::by_umask;
  HP_TRY(files::Outputs outputs,
         files::Outputs::open(arguments.outputs,
                              {.event = profile::Event::wall, .live = false, .readers = readers}));

  TraceAnswers answers(std::move(outputs), target.is_several, request.json);
  Result<> traced = reach::run(
      target, request, {std::bind_front(&TraceAnswers::take, &answers), [&] { return answers.can_save(); }});
  HP_CHECK(answers.finish());
  return traced;
}

}  // namespace

void add_trace_command(CommandLine& command_line, runtime::Drivers drivers) {
  auto arguments = std::make_shared<TraceArguments>();
  Command& command = command_line.add(
      "trace", "Print calls as they happen; the TARGET may also be `all` PHP processes, or a MonoVM trace");
  arguments->target.add_target_to(command, /*has_devices=*/true);
  command.further_arguments("PATTERN", arguments->request.patterns,
                            "Only these functions or classes: strlen, Cart, 'Cart::*', 'App\\Db\\*'");
  command.option("--function", "GLOB", arguments->request.functions,
                 "Only functions and methods of this name");
  command.option("--class", "GLOB", arguments->request.classes, "Only methods of this class");
  command.option("--url", "TEXT", arguments->request.urls,
                 "Only requests whose path contains this, or matches it with *");
  command.option("--slower-than", "TIME", arguments->slower_than,
                 "Only calls that take this long: 500us, 10ms");
  command.option("--depth", "N", arguments->request.depth, 1, wire::php::kMaxDepth, "Only N levels of calls");
  command.option("-n,-l,--limit", "N", arguments->request.most_calls, 1, INT32_MAX, "Stop after N calls");
  command.option("-d,--duration", "TIME", arguments->duration, "Stop after this long (default: at Ctrl-C)");
  command.flag("--summary", arguments->summary, "Print counts and times by function instead of each call");
  command.flag("--no-args", arguments->no_args, "Leave out arguments, results and messages");
  command.option("-o,--output", "FILE", arguments->outputs,
                 "Save the calls and print the summary: .hotprobe .html .speedscope.json .trace.json");
  command.flag("--save-args", arguments->save_args,
               "Also save arguments, results and messages, in files that only you can read");
  command.flag("--json", arguments->request.json, "Print one JSON object a line, or the summary as one");
  command.flag("--sampled", arguments->request.sampled,
               "Infer slow calls from samples, as without the extension");
  command.option("--rate", "HZ", arguments->rate,
                 "Samples a second for that (default 1000; 500 for pools, 100 for .NET)");
  command.option("-p,--pid,--process-id", "PID|all", arguments->pid, "The TARGET, as phptrace spells it");
  command.option("--callspec", "SPEC", arguments->request.callspec,
                 "MonoVM: check this choice of methods, and give the MONO_DIAGNOSTICS that the app needs");
  command.option("--diagnostic-port,--dport", "PATH[,connect]", arguments->target.port,
                 "MonoVM: listen on this socket for a runtime, or connect to it");
  command.flag("--startup", arguments->target.startup,
               "On a device: start the app anew, and trace it from its start");
  arguments->target.add_device_options_to(command);
  command.option("-f,--filter", "FILTER", arguments->request.phptrace_filters,
                 "type=url|function|class,content=TEXT, as phptrace spells it");
  // As in phptrace, its letters count calls.
  arguments->target.add_pod_options_to(command, /*with_letters=*/false, "");
  command.example(
      "  hotprobe trace 4711 -n 100\n"
      "  hotprobe trace name/php-fpm 'PDO*' 'curl_*' --slower-than 50ms\n"
      "  hotprobe trace all --url /checkout -d 10s -o checkout.html\n"
      "  hotprobe trace android/com.example.shop --callspec Shop --summary\n"
      "  hotprobe trace calls.nettrace 'Cart.*' -o cart.html");
  command.run([drivers, arguments] { return trace(drivers, *arguments); });
}

}  // namespace hotprobe::cli

#include <algorithm>
#include <climits>

#include "base/messages.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/sample_choice.h"
#include "cli/flags/server_query.h"
#include "files/runtime_tables.h"
#include "views/callers_view.h"
#include "views/events_view.h"
#include "views/summary_view.h"

namespace hotprobe::cli {
namespace {

using namespace analysis;
using namespace files;
using namespace views;

struct ReportArguments {
  std::string file;
  std::string view;
  std::string event;
  std::string callers;
  SampleChoice choice;
  int limit = 0;
  bool lines = false;
  bool list = false;
  bool idle = false;
  bool json = false;
  ServerQuery server;
};

Result<View> parse_view(const ReportArguments& arguments) {
  if (!arguments.callers.empty() && (arguments.list || !arguments.view.empty()))
    return fail_usage("--callers is a view of its own");
  if (!arguments.callers.empty()) return View::methods;
  if (arguments.list &&
      (arguments.lines || (!arguments.view.empty() && to_lower(arguments.view) != "events")))
    return fail_usage("--list goes with the view events");
  if (arguments.list) return View::events;
  // record takes these two as events.
  if (arguments.view.empty() && to_lower(arguments.event) == "gc") return View::gc;
  if (arguments.view.empty() && to_lower(arguments.event) == "jit") return View::startup;
  if (arguments.view.empty()) return arguments.lines ? View::methods : View::summary;
  const auto* found = std::ranges::find(kViewNames, to_lower(arguments.view));
  if (found == kViewNames.end()) {
    return fail_usage(
        "'{}' is not a view; use methods, threads, lifecycle, stacks, endpoints, requests, queries, locks, "
        "memory, gc, startup or events",
        arguments.view);
  }
  const auto view = static_cast<View>(found - kViewNames.begin());
  if (arguments.lines && view != View::methods && view != View::stacks) {
    return fail_usage("--lines goes with the views methods and stacks");
  }
  return view;
}

ServerQuery::Need need_for(View view, const SampleChoice& choice) {
  const bool totals_do =
      choice.trace_id.empty() && choice.slower_than.empty() &&
      (view == View::summary || view == View::methods || view == View::endpoints || view == View::locks);
  return totals_do ? ServerQuery::Need::timeline_if_cheap : ServerQuery::Need::timeline;
}

Result<> report(const ReportArguments& arguments) {
  ViewOptions options{.include_idle = arguments.idle, .json = arguments.json};
  HP_TRY(options.view, parse_view(arguments));
  if (arguments.limit > 0) options.limit = arguments.limit;
  if (options.view == View::events && arguments.server.is_set())
    return fail_usage("the view events needs a file: a server keeps profiles, not events");
  if (options.view == View::events &&
      (!arguments.choice.endpoints.empty() || !arguments.choice.trace_id.empty() ||
       !arguments.choice.slower_than.empty() || !arguments.choice.own.empty() ||
       arguments.choice.range.is_set()))
    return fail_usage(
        "--endpoint, --trace-id, --slower-than, --own, --from and --to do not go with the view events");
  HP_TRY(const Input input, arguments.server.input(arguments.file, arguments.choice.range,
                                                   need_for(options.view, arguments.choice)));
  if (options.view == View::events) {
    return print_events(
        arguments.file,
        {.filter = arguments.event, .list = arguments.list, .json = arguments.json, .limit = options.limit});
  }
  if (options.view != View::gc && options.view != View::startup) {
    HP_TRY(options.event, parse_event_option(arguments.event));
  } else if (!arguments.event.empty() &&
             to_lower(arguments.event) != (options.view == View::gc ? "gc" : "jit")) {
    return fail_usage("the views gc and startup take no --event");
  }
  if (options.view == View::stacks && options.event > profile::Event::wall) {
    return fail_usage(
        "the view stacks shows where threads stay, by cpu or wall; for the stacks of {}, use --callers "
        "METHOD",
        to_string(*options.event));
  }

  const bool lists_threads = options.view == View::threads || options.view == View::lifecycle;
  const SummaryOptions wanted{
      .detail = arguments.lines ? CallTree::Detail::lines : CallTree::Detail::methods,
      .threads = lists_threads ? ThreadTable::Keep::everything : ThreadTable::Keep::busiest,
      .always_cpu_stacks = options.event == profile::Event::cpu,
      .each_collection = options.view == View::gc,
      .each_request = options.view == View::requests};
  Summary summary(frame_rules(), wanted);
  CallersView callers(wanted);
  HP_CHECK(arguments.choice.read(input, options.event, [&](const profile::Recording& chunk) -> Result<> {
    summary.add(chunk);
    if (!arguments.callers.empty()) callers.add(chunk);
    return {};
  }));
  if (arguments.lines && std::ranges::none_of(summary.tree().frames(), &profile::Frame::line)) {
    print_warning(
        "the file has no source lines. A .nettrace never has them; record takes them from a portable PDB, "
        "beside the "
        "assembly or embedded in it");
  }
  return arguments.callers.empty() ? print_view(summary, options)
                                   : callers.print(summary, arguments.callers, options);
}

}  // namespace

void add_report_command(CommandLine& command_line) {
  Command& command = command_line.add("report", "Show a recording, or a profile of another tool");
  const auto arguments = std::make_shared<ReportArguments>();
  command.argument("FILE", arguments->file, "A recording, or a profile of another tool");
  command.option(
      "--view", "VIEW", arguments->view,
      "methods, threads, lifecycle, stacks, endpoints, requests, queries, locks, memory, gc, startup or "
      "events; by default a summary");
  command.option("-e,--event,--events", "EVENT", arguments->event,
                 "cpu, wall, alloc, lock or exception; in the view events, a part of the name");
  command.suggest(
      "--view", "methods threads lifecycle stacks endpoints requests queries locks memory gc startup events");
  command.suggest("--event", "cpu wall alloc lock exception");
  command.option("--callers", "METHOD", arguments->callers,
                 "Show who calls this method; a part of its name will do");
  arguments->choice.add_to(command);
  command.option("-n,--limit", "ROWS", arguments->limit, 1, INT_MAX, "Rows in each table; JSON has them all");
  command.flag("--lines", arguments->lines, "Split methods by source line");
  command.flag("--list", arguments->list, "In the view events: print each, with its fields");
  command.flag("--idle", arguments->idle, "Keep idle threads and workers in the hot stacks and in wall time");
  command.flag("--json", arguments->json, "Print JSON");
  arguments->server.add_to(command);
  command.example(
      "  hotprobe report app.hotprobe\n  hotprobe report app.hotprobe --view methods -e wall\n"
      "  hotprobe report app.nettrace --view events --list -e GC/Start\n"
      "  hotprobe report --server http://localhost:7070 --service shop --from 1h");
  command.run([arguments] { return report(*arguments); });
}

}  // namespace hotprobe::cli

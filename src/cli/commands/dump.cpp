#include <algorithm>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/stack_dump.h"
#include "cli/files/runtime_tables.h"
#include "cli/targets/live_target.h"
#include "cli/terminal/messages.h"
#include "cli/usage/own_option.h"
#include "cli/views/json_views.h"
#include "cli/views/tables.h"

namespace hotprobe::cli {
namespace {

using namespace analysis;
using profile::ThreadState;

// Several looks tell a thread that is stuck from one that passes through, and leave time to detach within 1
// s.
constexpr double kLooksPerSecond = 20;
constexpr size_t kNamesShown = 3;
constexpr size_t kStackLines = 40;

struct DumpArguments {
  TargetArguments target;
  std::string duration = "400ms";
  runtime::DumpOptions stacks;
  std::vector<std::string> own;
  bool idle = false;
  bool json = false;
};

// "main, tid 4711" for one thread, and ".NET TP Worker × 90, main" for several.
std::string list_names(const ThreadGroup& group) {
  if (group.threads.size() == 1) {
    return fmt::format("{}, tid {}", thread_name(group.threads[0]->thread), group.threads[0]->thread.os_id);
  }
  std::map<std::string, size_t> counts;
  for (const HotThread* row : group.threads) ++counts[thread_name(row->thread)];
  std::string text;
  size_t shown = 0;
  for (const HotThread* row : group.threads) {
    const auto entry = counts.extract(thread_name(row->thread));
    if (!entry) continue;
    if (++shown > kNamesShown) return text + ", …";
    text += (text.empty() ? "" : ", ") + entry.key() +
            (entry.mapped() > 1 ? fmt::format(" × {}", entry.mapped()) : "");
  }
  return text;
}

ThreadState busiest_state(const ThreadGroup& group) {
  if (group.idle || group.running + group.runnable == 0) return ThreadState::waiting;
  return group.running > 0 ? ThreadState::running : ThreadState::runnable;
}

std::string describe_state(const ThreadGroup& group, const Summary& summary) {
  std::string state = group.idle ? "idle" : group.node == profile::kEmptyStack ? "not seen" : "waiting";
  std::string awake;
  for (const auto& [count, which] :
       {std::pair(group.running, ThreadState::running), std::pair(group.runnable, ThreadState::runnable)}) {
    if (count == 0) continue;
    awake += fmt::format("{}{}{}", awake.empty() ? "" : ", ",
                         count == group.threads.size() ? "" : fmt::format("{} ", count), describe(which));
  }
  if (!group.idle && !awake.empty()) state = awake;
  return group.cpu_ns == 0
             ? state
             : fmt::format("{}, {} CPU", state, format_share(group.cpu_ns, summary.duration_ns()));
}

Result<> print_dump(const Summary& summary, std::span<const ThreadGroup> groups, bool with_idle_stacks) {
  Page page;
  add_process_lines(page, summary);
  add_findings(page, summary.findings());
  bool in_idle_list = false;
  for (const ThreadGroup& group : groups) {
    const bool brief = group.idle && !with_idle_stacks;
    if (!std::exchange(in_idle_list, brief)) page.gap();
    page.line({{plural(group.threads.size(), "thread"), brief ? Style::plain : Style::strong},
               {"  " + describe_state(group, summary), style_of(busiest_state(group))},
               {"  " + list_names(group), Style::faint}});
    if (!brief) add_frames(page, summary.tree(), group.node, kStackLines);
    if (group.node == profile::kEmptyStack) page.line({{"(no stack was sampled)", Style::faint}}, 4);
  }
  add_quality(page, summary);
  return page.print();
}

bool is_starved(const Summary& summary) {
  return std::ranges::any_of(summary.findings(),
                             [](const Finding& found) { return found.kind == kStarvation; });
}

// The counter takes a second to come, so only a starved pool is asked. Sampling goes on meanwhile.
profile::Recording stop_with_queue_length(const runtime::Subject& subject, capture::Capture& capture) {
  const auto cancelled = [&] {
    return !capture.run_until(Deadline::after(10 * kMillisecond), stop_requested) || stop_requested();
  };
  const Result<double> length = subject.instance->work_queue()->read_length(subject, cancelled);
  profile::Recording last = capture.stop();
  if (length) {
    last.counters.push_back({last.end_ns, std::string(kPoolQueueCounter), *length});
  } else {
    last.notes.emplace(last.notes.begin(),
                       "the length of the pool's queue is unknown: " + length.error().message);
  }
  return last;
}

Result<> dump(runtime::Drivers drivers, const DumpArguments& arguments) {
  HP_CHECK(arguments.target.check());
  HP_TRY(const int64_t duration_ns, parse_duration(arguments.duration));
  if (duration_ns == 0) return fail_usage("the duration must be more than 0");
  catch_stop_signals();
  HP_TRY(const LiveTarget target, arguments.target.resolve(drivers, arguments.json));
  if (target.subject.instance->dumper() != nullptr) {
    // A command that has only just started has no stack yet.
    if (target.launch) sleep_ns(duration_ns);
    return dump_stacks(target.subject, arguments.stacks, arguments.own, arguments.json);
  }
  if (arguments.stacks.arguments || arguments.stacks.native)
    return fail_usage("--args and --native are for PHP");
  runtime::Options options;
  options.rates.wall_hz = kLooksPerSecond;
  options.own = arguments.own;
  HP_TRY(const auto capture, capture::Capture::start(target.subject, options));

  Summary summary(frame_rules(), {.detail = CallTree::Detail::lines});
  const Deadline end = Deadline::after(duration_ns);
  while (capture->run_until(Deadline::after(std::min(10 * kSecond, end.remaining_ns())), stop_requested) &&
         !end.passed() && !stop_requested()) {
    summary.add(capture->cut());
  }
  summary.add(capture->cut());
  const bool asks_queue = target.subject.instance->work_queue() != nullptr && is_starved(summary);
  summary.add(asks_queue ? stop_with_queue_length(target.subject, *capture) : capture->stop());

  const std::vector<ThreadGroup> groups = group_threads(summary);
  HP_CHECK(arguments.json ? print_result(dump_json(summary, groups))
                          : print_dump(summary, groups, arguments.idle));
  return check_left_clean(target, summary.facts());
}

}  // namespace

void add_dump_command(CommandLine& command_line, runtime::Drivers drivers) {
  Command& command = command_line.add("dump", "Show every thread's stack now, and diagnose what is stuck");
  command.alias("status");  // as phptrace spells it
  const auto arguments = std::make_shared<DumpArguments>();
  arguments->target.add_to(command);
  command.option("-d,--duration", "TIME", arguments->duration, "How long to gather evidence (default 400ms)");
  command.flag("--idle", arguments->idle, "Show the stacks of idle threads too");
  command.flag("--args", arguments->stacks.arguments, "PHP: show the arguments of each call");
  command.flag("--native", arguments->stacks.native, "PHP: show the C frames too; this may pause it briefly");
  add_own_option(command, arguments->own);
  command.flag("--json", arguments->json, "Print JSON");
  command.example("  hotprobe dump 4711\n  hotprobe dump name/php-fpm --args");
  command.run([drivers, arguments] { return dump(drivers, *arguments); });
}

}  // namespace hotprobe::cli

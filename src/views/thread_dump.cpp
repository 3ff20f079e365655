#include "views/thread_dump.h"

#include <map>

#include "base/text.h"
#include "views/json_views.h"
#include "views/tables.h"

namespace hotprobe::views {
namespace {

using analysis::HotThread;
using analysis::Summary;
using analysis::ThreadGroup;
using profile::ThreadState;

constexpr size_t kNamesShown = 3;
constexpr size_t kDumpStackLines = 40;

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

}  // namespace

std::string thread_dump_report(const Summary& summary, bool with_idle_stacks, bool json) {
  const std::vector<ThreadGroup> groups = group_threads(summary);
  if (json) return dump_json(summary, groups);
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
    if (!brief) add_frames(page, summary.tree(), group.node, kDumpStackLines);
    if (group.node == profile::kEmptyStack) page.line({{"(no stack was sampled)", Style::faint}}, 4);
  }
  add_quality(page, summary);
  return page.text();
}

}  // namespace hotprobe::views

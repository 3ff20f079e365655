#include "views/thread_dump.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "files/runtime_tables.h"
#include "views/json_views.h"
#include "views/request_views.h"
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

// "GET /cart × 3, POST /pay"
std::string list_endpoints(const ThreadGroup& group) {
  std::map<std::string, size_t> counts;
  for (const HotThread* row : group.threads) {
    if (!row->last_endpoint.empty()) ++counts[row->last_endpoint];
  }
  std::string text;
  size_t shown = 0;
  for (const auto& [name, count] : counts) {
    if (++shown > kNamesShown) return text + ", …";
    text += (text.empty() ? "  " : ", ") + name + (count > 1 ? fmt::format(" × {}", count) : "");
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

void add_locks(Page& page, const Summary& summary, std::span<const profile::AwaitedLock> locks) {
  constexpr size_t kOwnerLines = 12;
  if (!locks.empty()) page.heading("Locks", "those that threads wait for");
  for (const profile::AwaitedLock& lock : locks) {
    const HotThread* owner = find_thread(summary, lock.owner);
    const bool changes_hands = lock.lasting_waiters.empty();
    const std::string holder = last_holder(summary, lock);
    const std::string held =
        changes_hands ? fmt::format("which changes hands{}", holder.empty() ? "" : "; its holder was last in")
        : owner == nullptr
            ? "which a thread has left held as it ended"
            : fmt::format("held by {}, tid {}, which is in", thread_name(owner->thread), owner->thread.os_id);
    page.line({{plural(lock.waiters.size(), "thread"), Style::strong},
               fmt::format(" at {}, {}", analysis::name_lock(lock), held)},
              2);
    if (changes_hands) add_holder(page, holder);
    if (!changes_hands && owner != nullptr)
      add_frames(page, summary.tree(), owner->last_wall_node, kOwnerLines);
  }
}

// Leaf first, as threads are. Of the frameworks' methods, only the one that the user's deepest awaits is
// shown.
void add_awaits(Page& page, std::span<const profile::AwaitGroup> groups, bool with_idle) {
  constexpr size_t kGroupsShown = 20;
  const auto is_own = [](const profile::Frame& frame) {
    return analysis::is_user_frame(frame, files::frame_rules());
  };
  size_t shown = 0;
  uint64_t idle = 0;
  if (!groups.empty()) page.heading("Pending awaits", "async methods that wait without a thread");
  for (const profile::AwaitGroup& group : groups) {
    if (!with_idle && analysis::is_idle(group, files::frame_rules())) {
      idle += group.count;
      continue;
    }
    if (++shown > kGroupsShown && !with_idle) continue;
    page.line({{format_count(static_cast<int64_t>(group.count)), Style::strong},
               {group.endpoint.empty() ? "" : "  " + group.endpoint, Style::accent},
               {group.awaited.empty() ? "" : "  waiting for " + group.awaited, Style::faint}},
              2);
    const bool shows_all = with_idle || std::ranges::none_of(group.frames, is_own);
    for (size_t at = group.frames.size(); at-- > 0;) {
      const profile::Frame& frame = group.frames[at];
      const bool is_leaf = at + 1 == group.frames.size();
      const bool is_awaited_by_own = at > 0 && is_own(group.frames[at - 1]) &&
                                     std::ranges::none_of(std::span(group.frames).subspan(at), is_own);
      if (shows_all || is_leaf || is_own(frame) || is_awaited_by_own)
        page.line({method_cell(frame), {frame.line != 0 ? "  " + place_of(frame) : "", Style::faint}}, 4);
    }
  }
  if (!with_idle) add_more_line(page, shown, kGroupsShown);
  if (idle > 0)
    page.line(
        {{format_count(static_cast<int64_t>(idle)) + " idle, such as connections that wait for a request",
          Style::faint}},
        2);
}

}  // namespace

std::string thread_dump_report(const Summary& summary, const profile::Waits& waits, bool with_idle_stacks,
                               bool json, Terminal terminal) {
  const std::vector<ThreadGroup> groups = group_threads(summary);
  if (json) return dump_json(summary, groups, waits);
  Page page(terminal);
  add_process_lines(page, summary);
  add_findings(page, summary.findings(analysis::find_deadlocks(summary, waits.locks)));
  add_locks(page, summary, waits.locks);
  // A lock that changes hands quickly may have had no waiter just when the locks were read.
  if (waits.locks.empty()) add_lock_section(page, summary, {});
  add_awaits(page, waits.awaits, with_idle_stacks);
  if (!waits.locks.empty() || !waits.awaits.empty()) page.heading("Threads");
  bool in_idle_list = false;
  for (const ThreadGroup& group : groups) {
    const bool brief = group.idle && !with_idle_stacks;
    if (!std::exchange(in_idle_list, brief)) page.gap();
    page.line({{plural(group.threads.size(), "thread"), brief ? Style::plain : Style::strong},
               {"  " + describe_state(group, summary), style_of(busiest_state(group))},
               {list_endpoints(group), Style::accent},
               {"  " + list_names(group), Style::faint}});
    if (!brief) add_frames(page, summary.tree(), group.node, kDumpStackLines);
    if (group.node == profile::kEmptyStack) page.line({{"(no stack was sampled)", Style::faint}}, 4);
  }
  for (const std::string& note : waits.notes) page.line({{"Note: ", Style::strong}, note});
  add_quality(page, summary);
  return page.text();
}

}  // namespace hotprobe::views

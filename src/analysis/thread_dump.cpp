#include "analysis/thread_dump.h"

#include <fmt/format.h>

#include "base/text.h"

#include <algorithm>
#include <tuple>

namespace hotprobe::analysis {

std::vector<ThreadGroup> group_threads(const Summary& summary) {
  ActivityClassifier classifier;
  classifier.update(summary.tree());
  std::vector<ThreadGroup> groups;
  std::unordered_map<profile::StackId, size_t> places;
  for (const HotThread* row : summary.threads().busiest_first()) {
    if (row->thread.ended) continue;
    profile::StackId node = row->last_wall_node;
    if (node == profile::kEmptyStack) node = row->last_cpu_node;
    const auto [place, added] = places.try_emplace(node, groups.size());
    if (added) groups.push_back({.node = node});
    ThreadGroup& group = groups[place->second];
    group.threads.push_back(row);
    group.cpu_ns += row->cpu_ns;
    if (row->last_state == profile::ThreadState::running) ++group.running;
    if (row->last_state == profile::ThreadState::runnable) ++group.runnable;
  }

  // A sample or two must not put a group ahead of a hundred blocked threads.
  const int64_t busy_ns = summary.duration_ns() / 10;
  for (ThreadGroup& group : groups) {
    group.idle = group.node != profile::kEmptyStack && group.cpu_ns <= busy_ns &&
                 classifier.activity(group.node) == Activity::idle;
  }
  std::ranges::stable_sort(groups, std::greater(), [&](const ThreadGroup& group) {
    const int64_t cpu_ns = group.cpu_ns > busy_ns ? group.cpu_ns : 0;
    // The runtime's own threads, such as its compiler's, can be busy without any code of the application.
    const bool is_at_work = classifier.activity(group.node) != Activity::idle;
    return std::tuple(is_at_work, cpu_ns, !group.idle, group.threads.size());
  });
  return groups;
}

std::vector<profile::Waiter> threads_at_locks(const Summary& summary) {
  ActivityClassifier classifier;
  classifier.update(summary.tree());
  constexpr size_t kFramesOfLock = 16;
  std::vector<profile::Waiter> waiting;
  for (const HotThread* row : summary.threads().oldest_first()) {
    if (row->thread.ended || classifier.activity(row->last_wall_node) != Activity::lock_wait) continue;
    std::vector<profile::Frame>& frames = waiting.emplace_back(row->thread).frames;
    for (profile::StackId node = row->last_wall_node;
         node != profile::kEmptyStack && frames.size() < kFramesOfLock;
         node = summary.tree().nodes()[node].caller)
      frames.push_back(summary.tree().leaf(node));
  }
  return waiting;
}

const HotThread* find_thread(const Summary& summary, uint32_t ns_id) {
  for (const HotThread* row : summary.threads().oldest_first()) {
    if (!row->thread.ended && row->thread.ns_id == ns_id) return row;
  }
  return nullptr;
}

std::string last_holder(const Summary& summary, const profile::AwaitedLock& lock) {
  const HotThread* waiter = lock.waiters.empty() ? nullptr : find_thread(summary, lock.waiters.front());
  return waiter != nullptr ? waiter->last_holder : "";
}

bool is_idle(const profile::AwaitGroup& group, FrameRules rules) {
  return group.endpoint.empty() && std::ranges::none_of(group.frames, [&](const profile::Frame& frame) {
           return is_user_frame(frame, rules);
         });
}

std::string name_lock(const profile::AwaitedLock& lock) {
  return fmt::format("a {}{}{}", lock.kind, lock.type.empty() ? "" : " on ", lock.type);
}

namespace {

std::string name_thread(const HotThread* row, uint32_t ns_id) {
  if (row == nullptr) return fmt::format("thread {}", ns_id);
  return fmt::format("thread {}{}", row->thread.os_id,
                     row->thread.name.empty() ? "" : " (" + row->thread.name + ")");
}

// The deepest first.
std::vector<const profile::Frame*> own_methods(const CallTree& tree, const HotThread* row) {
  constexpr size_t kShown = 3;
  std::vector<const profile::Frame*> own;
  for (profile::StackId node = row != nullptr ? row->last_wall_node : profile::kEmptyStack;
       node != profile::kEmptyStack && own.size() < kShown; node = tree.nodes()[node].caller) {
    if (is_user_frame(tree.leaf(node), tree.rules())) own.push_back(&tree.leaf(node));
  }
  return own;
}

Finding describe_cycle(const Summary& summary, std::span<const uint32_t> cycle,
                       const std::map<uint32_t, const profile::AwaitedLock*>& awaited) {
  Finding finding = deadlock_of(cycle.size());
  for (const uint32_t id : cycle) {
    const HotThread* row = find_thread(summary, id);
    std::string place;
    for (const profile::Frame* frame : own_methods(summary.tree(), row)) {
      if (finding.site.method.empty())
        finding.site = {frame->name(), frame->file, frame->line, row->last_endpoint};
      place += (place.empty() ? " in " : ", from ") + describe_place(frame->name(), frame->file, frame->line);
    }
    const profile::AwaitedLock& lock = *awaited.at(id);
    finding.evidence.push_back(fmt::format("{} waits{} for {}, which {} holds", name_thread(row, id), place,
                                           name_lock(lock),
                                           name_thread(find_thread(summary, lock.owner), lock.owner)));
  }
  return finding;
}

}  // namespace

std::vector<Finding> find_deadlocks(const Summary& summary, std::span<const profile::AwaitedLock> locks) {
  std::map<uint32_t, const profile::AwaitedLock*> awaited;
  for (const profile::AwaitedLock& lock : locks) {
    for (const uint32_t waiter : lock.lasting_waiters) awaited[waiter] = &lock;
  }
  std::vector<Finding> found;
  std::set<uint32_t> visited;
  for (const auto& [first, lock] : awaited) {
    std::vector<uint32_t> way;
    uint32_t at = first;
    for (; awaited.contains(at) && visited.insert(at).second; at = awaited.at(at)->owner) way.push_back(at);
    if (const auto start = std::ranges::find(way, at); start != way.end())
      found.push_back(describe_cycle(summary, {start, way.end()}, awaited));
  }
  return found;
}

}  // namespace hotprobe::analysis

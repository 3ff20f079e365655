#include "analysis/thread_dump.h"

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

}  // namespace hotprobe::analysis

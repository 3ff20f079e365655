#include "php/family.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "target/children.h"
#include "target/orphans.h"

namespace hotprobe::php {
namespace {

// One without children is asked again after this part of the time that we have known it.
constexpr int64_t kReviewsPerAge = 4;
constexpr int64_t kLivelyNs = 10 * kSecond;
constexpr size_t kLargestLively = 64;

}  // namespace

void Family::update(int64_t now_ns) {
  const bool takes_all = reach_ == Reach::descendants;
  const bool takes_programs = takes_all || runtime_.leads_programs;
  const int64_t longest_gap_ns = takes_all ? 100 * kMillisecond : kSecond;
  // PHP forks from its first thread, but a command in another language may use any.
  target::ChildLister lister(takes_programs);
  std::map<pid_t, Relative> before = std::exchange(relatives_, {});
  const bool is_first = parents_.empty();
  parents_.clear();
  std::vector<std::pair<pid_t, pid_t>> unvisited{{root_.pid(), 0}};
  // Once the root is gone, its pid may mean another process.
  const bool has_only_orphans = takes_all && !root_.alive();
  for (bool awaits_orphans = takes_all; !unvisited.empty() || awaits_orphans;) {
    // They come last, so that one whose parent exits meanwhile is not missed.
    if (unvisited.empty()) {
      for (const pid_t orphan : target::list_orphans()) unvisited.emplace_back(orphan, getpid());
      awaits_orphans = false;
      continue;
    }
    const auto [pid, parent] = unvisited.back();
    unvisited.pop_back();
    const auto [entry, is_first_visit] =
        relatives_.emplace(pid, before.try_emplace(pid, Relative{now_ns}).first->second);
    if (!is_first_visit) continue;
    Relative& relative = entry->second;
    const bool is_due = now_ns >= relative.next_review_ns;
    if (is_due) {
      relative.next_review_ns =
          now_ns + std::min((now_ns - relative.met_ns) / kReviewsPerAge, longest_gap_ns);
      relative.belongs = takes_programs || parent == 0 ||
                         (parent == root_.pid() && runtime_.forks_workers()) || target::is_fork(pid);
    }
    if (!relative.belongs) continue;
    parents_[pid] = parent;
    if (relative.met_ns == now_ns && !is_first) last_birth_ns_ = now_ns;
    if (parent == 0 && has_only_orphans) continue;
    // FPM and Apache have hundreds of workers, which do not fork.
    const bool may_have_children = takes_programs || !runtime_.only_supervises();
    if (parent != 0 && !(may_have_children && (is_due || relative.has_had_children))) continue;
    for (const pid_t child : lister.children_of(pid)) {
      relative.has_had_children = true;
      unvisited.emplace_back(child, pid);
    }
  }
  // Its pid may mean another process by now.
  if (!takes_all && parents_.size() > 1 && !root_.alive()) parents_ = {{root_.pid(), 0}};
}

bool Family::is_lively(int64_t now_ns) const {
  return target::kernel_lists_children() && relatives_.size() <= kLargestLively &&
         (reach_ == Reach::descendants || now_ns - last_birth_ns_ < kLivelyNs);
}

}  // namespace hotprobe::php

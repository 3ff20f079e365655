#include "php/family.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "php/orphans.h"

namespace hotprobe::php {
namespace {

constexpr size_t kLongestStat = 4096;
constexpr size_t kLongestList = 1 << 20;
// One without children is asked again after this part of the time that we have known it.
constexpr int64_t kReviewsPerAge = 4;
constexpr int64_t kLivelyNs = 10 * kSecond;
constexpr size_t kLargestLively = 64;

std::string read_stat(pid_t pid) {
  return read_file(fmt::format("/proc/{}/stat", pid), kLongestStat).value_or("");
}

pid_t parent_in(std::string_view stat_text) {
  const auto stat = target::parse_stat(stat_text);
  return stat ? static_cast<pid_t>(stat->parent) : 0;
}

// CONFIG_PROC_CHILDREN
bool kernel_lists_children() {
  static const bool lists = access("/proc/thread-self/children", F_OK) == 0;
  return lists;
}

class ChildLister {
 public:
  // PHP forks from its first thread, but a command in another language may use any.
  explicit ChildLister(bool all_threads) : all_threads_(all_threads) {
    if (kernel_lists_children()) return;
    for (const pid_t pid : target::list_pids()) by_parent_[parent_in(read_stat(pid))].push_back(pid);
  }

  std::vector<pid_t> children_of(pid_t pid) {
    if (!kernel_lists_children()) return by_parent_[pid];
    const std::string tasks = fmt::format("/proc/{}/task", pid);
    std::vector<std::string> threads{std::to_string(pid)};
    if (all_threads_) threads = list_folder_at(AT_FDCWD, tasks).value_or(threads);
    std::vector<pid_t> children;
    for (const std::string& thread : threads) {
      const auto listed = read_file(fmt::format("{}/{}/children", tasks, thread), kLongestList);
      for (const uint32_t child : target::parse_ids(listed.value_or("")))
        children.push_back(static_cast<pid_t>(child));
    }
    return children;
  }

 private:
  bool all_threads_;
  std::map<pid_t, std::vector<pid_t>> by_parent_;
};

}  // namespace

bool is_fork(pid_t pid) {
  constexpr uint64_t kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC
  constexpr size_t kFlags = 7;                   // counted from the bracket after the name
  const std::string stat = read_stat(pid);
  const size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos) return false;
  const auto fields = split(std::string_view(stat).substr(name_end), ' ');
  return fields.size() > kFlags &&
         (parse_number<uint64_t>(fields[kFlags]).value_or(0) & kForkedWithoutExec) != 0;
}

pid_t parent_of(const target::Process& process) {
  return parent_in(process.read("stat").value_or(""));
}

std::vector<pid_t> descendants_of(pid_t pid) {
  ChildLister lister(true);
  std::vector<pid_t> found = lister.children_of(pid);
  for (size_t next = 0; next < found.size(); ++next)
    std::ranges::copy(lister.children_of(found[next]), std::back_inserter(found));
  return found;
}

std::vector<pid_t> own_children() {
  return ChildLister(false).children_of(getpid());
}

void Family::update(int64_t now_ns) {
  const bool takes_all = reach_ == Reach::descendants;
  const int64_t longest_gap_ns = takes_all ? 100 * kMillisecond : kSecond;
  ChildLister lister(takes_all);
  std::map<pid_t, Relative> before = std::exchange(relatives_, {});
  const bool is_first = parents_.empty();
  parents_.clear();
  std::vector<std::pair<pid_t, pid_t>> unvisited{{root_.pid(), 0}};
  // Once the root is gone, its pid may mean another process.
  const bool has_only_orphans = takes_all && !root_.alive();
  for (bool awaits_orphans = takes_all; !unvisited.empty() || awaits_orphans;) {
    // They come last, so that one whose parent exits meanwhile is not missed.
    if (unvisited.empty()) {
      for (const pid_t orphan : list_orphans()) unvisited.emplace_back(orphan, getpid());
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
      relative.belongs =
          takes_all || parent == 0 || (parent == root_.pid() && runtime_.forks_workers()) || is_fork(pid);
    }
    if (!relative.belongs) continue;
    parents_[pid] = parent;
    if (relative.met_ns == now_ns && !is_first) last_birth_ns_ = now_ns;
    if (parent == 0 && has_only_orphans) continue;
    // FPM and Apache have hundreds of workers, which do not fork.
    const bool may_have_children = takes_all || !runtime_.only_supervises();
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
  return kernel_lists_children() && relatives_.size() <= kLargestLively &&
         (reach_ == Reach::descendants || now_ns - last_birth_ns_ < kLivelyNs);
}

}  // namespace hotprobe::php

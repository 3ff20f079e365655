#include "target/children.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::target {
namespace {

constexpr size_t kLongestStat = 4096;
constexpr size_t kLongestList = 1 << 20;

std::string read_stat(pid_t pid) {
  return read_file(fmt::format("/proc/{}/stat", pid), kLongestStat).value_or("");
}

pid_t parent_in(std::string_view stat_text) {
  const auto stat = parse_stat(stat_text);
  return stat ? static_cast<pid_t>(stat->parent) : 0;
}

}  // namespace

bool kernel_lists_children() {
  static const bool lists = access("/proc/thread-self/children", F_OK) == 0;
  return lists;
}

ChildLister::ChildLister(bool all_threads) : all_threads_(all_threads) {
  if (kernel_lists_children()) return;
  for (const pid_t pid : list_pids()) by_parent_[parent_in(read_stat(pid))].push_back(pid);
}

std::vector<pid_t> ChildLister::children_of(pid_t pid) {
  if (!kernel_lists_children()) return by_parent_[pid];
  const std::string tasks = fmt::format("/proc/{}/task", pid);
  std::vector<std::string> threads{std::to_string(pid)};
  if (all_threads_) threads = list_folder_at(AT_FDCWD, tasks).value_or(threads);
  std::vector<pid_t> children;
  for (const std::string& thread : threads) {
    const auto listed = read_file(fmt::format("{}/{}/children", tasks, thread), kLongestList);
    for (const uint32_t child : parse_ids(listed.value_or(""))) children.push_back(static_cast<pid_t>(child));
  }
  return children;
}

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

pid_t parent_of(const Process& process) {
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

}  // namespace hotprobe::target

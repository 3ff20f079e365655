#include "target/threads.h"

#include <sys/stat.h>

#include <map>

#include "base/file.h"
#include "base/text.h"
#include "target/cgroup.h"

namespace hotprobe::target {
namespace {

std::string read_task_file(const Process& process, uint32_t id, std::string_view name) {
  return read_file_at(process.folder(), fmt::format("task/{}/{}", id, name), 1 << 20).value_or("");
}

std::string_view state_name(char state) {
  switch (state) {
    case 'R':
      return "running";
    case 'S':
      return "sleeping";
    case 'D':
      return "uninterruptible";
    case 'T':
      return "stopped by a signal";
    case 't':
      return "stopped by a debugger";
    case 'Z':
      return "exited";
    default:
      return "other";
  }
}

}  // namespace

std::vector<uint32_t> list_task_ids(const Process& process) {
  std::vector<uint32_t> ids;
  for (const std::string& name :
       list_folder_at(process.folder(), "task").value_or(std::vector<std::string>())) {
    if (const auto id = parse_number<uint32_t>(name)) ids.push_back(*id);
  }
  return ids;
}

std::optional<Task> read_task(const Process& process, uint32_t id) {
  auto stat = parse_stat(read_task_file(process, id, "stat"));
  if (!stat) return std::nullopt;
  if (process.pid() == process.ns_pid() && process.shares_namespace("pid"))
    return Task{id, id, std::move(*stat)};
  const auto ns_ids = parse_ids(find_field(read_task_file(process, id, "status"), "NSpid:"));
  if (ns_ids.empty() || ns_ids.back() == 0) return std::nullopt;
  return Task{id, ns_ids.back(), std::move(*stat)};
}

std::optional<std::string> read_task_name(const Process& process, uint32_t id) {
  const std::string line = read_task_file(process, id, "comm");
  return line.empty() ? std::nullopt : std::optional(line.substr(0, line.size() - 1));
}

size_t count_tasks(const Process& process) {
  struct stat status{};
  if (fstatat(process.folder(), "task", &status, 0) != 0 || status.st_nlink < 2) return 0;
  return status.st_nlink - 2;
}

bool is_held(const Process& process) {
  const auto main = read_task(process, process.pid());
  return (main && main->stat.state == 'T') || Cgroup(process).frozen();
}

std::string describe_kernel_states(const Process& process) {
  std::map<std::string, std::vector<std::string>> groups;
  for (const uint32_t id : list_task_ids(process)) {
    const auto task = read_task(process, id);
    if (!task) continue;
    std::string state = fmt::format("{} ({})", task->stat.state, state_name(task->stat.state));
    if (const std::string place = read_task_file(process, id, "wchan"); place.size() > 1)
      state += " in " + place;
    groups[state].push_back(fmt::format("{} {}", id, printable(task->stat.name)));
  }
  std::string text;
  for (const auto& [state, threads] : groups) {
    text += fmt::format("\n{} thread{} in state {}:", threads.size(), threads.size() == 1 ? "" : "s", state);
    const char* separator = " ";
    for (const std::string& thread : threads) text += std::exchange(separator, ", ") + thread;
  }
  return text;
}

Failure no_answer_from(const Process& process) {
  std::string cause = "it is hung, starved of CPU, or busy with another tool's request";
  if (Cgroup(process).frozen()) {
    cause = "its container is paused. Fix: unpause it";
  } else if (is_held(process)) {
    cause = fmt::format("it is stopped by a signal. Fix: kill -CONT {}", process.pid());
  }
  return Failure(Error{.message = fmt::format("timed out waiting for process {} to answer: {}{}",
                                              process.pid(), cause, describe_kernel_states(process)),
                       .error_number = ETIMEDOUT});
}

}  // namespace hotprobe::target

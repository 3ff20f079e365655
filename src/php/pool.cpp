#include "php/pool.h"

#include <algorithm>

#include "base/file.h"

namespace hotprobe::php {
namespace {

pid_t parent_of(std::string_view stat_text) {
  const auto stat = target::parse_stat(stat_text);
  return stat ? static_cast<pid_t>(stat->parent) : 0;
}

}  // namespace

std::optional<Worker> open_worker(pid_t pid, const Runtime& master) {
  auto process = target::Process::open(pid);
  if (!process) return std::nullopt;
  auto maps = process->maps();
  auto runtime = maps ? detect(*process, *maps) : std::nullopt;
  if (!runtime || runtime->sapi != master.sapi) return std::nullopt;
  return Worker{std::move(*process), std::move(*runtime), std::move(*maps)};
}

std::optional<pid_t> master_of(const target::Process& process, const Runtime& runtime) {
  if (!runtime.forks_workers()) return std::nullopt;
  const pid_t parent = parent_of(process.read("stat").value_or(""));
  if (parent <= 0) return std::nullopt;
  if (open_worker(parent, runtime)) return parent;
  // A master that runs as root is closed to the user of its workers.
  const auto closed = target::Process::open(parent);
  return closed && closed->name() == process.name() && !closed->maps() ? std::optional(parent) : std::nullopt;
}

std::vector<pid_t> list_children(const target::Process& process) {
  std::vector<pid_t> children;
  if (const auto listed = process.read(fmt::format("task/{}/children", process.pid()))) {
    for (const uint32_t pid : target::parse_ids(*listed)) children.push_back(static_cast<pid_t>(pid));
  } else if (process.alive()) {  // a kernel without CONFIG_PROC_CHILDREN
    for (const pid_t pid : target::list_pids()) {
      if (parent_of(read_file(fmt::format("/proc/{}/stat", pid), 4096).value_or("")) == process.pid())
        children.push_back(pid);
    }
  }
  std::ranges::sort(children);
  return children;
}

std::vector<pid_t> list_members(const target::Process& process, const Runtime& runtime, bool is_master) {
  std::vector<pid_t> members = is_master ? list_children(process) : std::vector<pid_t>();
  if (!is_master || !runtime.only_supervises())
    members.insert(std::ranges::upper_bound(members, process.pid()), process.pid());
  return members;
}

StackReader make_reader(const Layout& layout, const Worker& worker) {
  const bool is_cli = worker.runtime.sapi == "cli";
  return {layout, FunctionCache(layout, worker.maps, is_cli && !worker.runtime.build.thread_safe), !is_cli};
}

}  // namespace hotprobe::php

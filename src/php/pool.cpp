#include "php/pool.h"

#include "base/clock.h"
#include "php/family.h"
#include "php/frameless.h"
#include "target/children.h"

namespace hotprobe::php {
namespace {

constexpr int kMaxGenerations = 64;
// Octane starts a shell, which starts RoadRunner, which may start another.
constexpr int kMaxStepsToLeader = 4;

// The outermost.
std::optional<pid_t> leader_above(pid_t pid) {
  std::optional<pid_t> leader;
  auto process = target::Process::open(pid);
  for (int left = kMaxStepsToLeader, all = 0; process && left > 0 && all < kMaxGenerations; --left, ++all) {
    process = target::Process::open(target::parent_of(*process));
    if (!process || !is_leader(*process)) continue;
    leader = process->pid();
    left = kMaxStepsToLeader;
  }
  return leader;
}

// The parent, if this is its worker. A script that another one runs as a program is not.
Result<target::Process> direct_master_of(const target::Process& process, const Runtime& runtime) {
  if (!runtime.forks_workers() && !target::is_fork(process.pid())) return fail("it is no fork");
  const pid_t parent = target::parent_of(process);
  if (auto master = open_worker(parent, runtime)) return std::move(master->process);
  // A master that runs as root is closed to the user of its workers.
  HP_TRY(target::Process closed, target::Process::open(parent));
  if (closed.name() != process.name() || closed.maps()) return fail("its parent is another program");
  return closed;
}

}  // namespace

std::optional<Worker> open_worker(pid_t pid) {
  auto process = target::Process::open(pid);
  if (!process) return std::nullopt;
  auto maps = process->maps();
  auto runtime = maps ? detect(*process, *maps) : std::nullopt;
  if (!runtime) return std::nullopt;
  return Worker{std::move(*process), std::move(*runtime), std::move(*maps)};
}

std::optional<Worker> open_worker(pid_t pid, const Runtime& master) {
  auto worker = open_worker(pid);
  if (worker &&
      (master.leads_programs ? worker->runtime.leads_programs : worker->runtime.sapi != master.sapi))
    worker.reset();
  return worker;
}

std::optional<pid_t> master_of(const target::Process& process, const Runtime& runtime) {
  std::optional<pid_t> first;
  auto master = direct_master_of(process, runtime);
  for (int generations = 0; master && generations < kMaxGenerations; ++generations) {
    first = master->pid();
    if (runtime.only_supervises()) break;
    master = direct_master_of(*master, runtime);
  }
  const bool may_have_leader = runtime.sapi == "cli" || runtime.sapi == "frankenphp";
  const std::optional<pid_t> leader =
      may_have_leader ? leader_above(first.value_or(process.pid())) : std::nullopt;
  return leader ? leader : first;
}

std::vector<pid_t> list_members(const target::Process& process, const Runtime& runtime, bool is_master) {
  Family family(process, runtime, Reach::workers);
  family.update(unix_ns());
  std::vector<pid_t> members;
  for (const auto& [pid, parent] : family.parents()) {
    if (parent != 0 || !is_master || !runtime.only_supervises()) members.push_back(pid);
  }
  return members;
}

StackReader make_reader(const Layout& layout, const Worker& worker) {
  const bool is_cli = worker.runtime.sapi == "cli";
  FunctionCache functions(layout, worker.maps, is_cli && !worker.runtime.build.thread_safe,
                          names::FrameNamer(worker.process),
                          find_frameless_table(layout, worker.process, worker.maps, worker.runtime.program));
  return {layout, std::move(functions), !is_cli};
}

}  // namespace hotprobe::php

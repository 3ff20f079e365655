#include "php/roster.h"

#include <algorithm>
#include <ctime>

#include "php/scheduler_files.h"
#include "target/threads.h"

namespace hotprobe::php {
namespace {

constexpr int kRefreshesPerSecondLook = 5;

// Without the checks of Process::cpu_time_ns, which take three more system calls for each worker.
std::optional<int64_t> cpu_time_ns(pid_t pid) {
  constexpr unsigned kSchedulerClock = 2;
  timespec time{};
  if (clock_gettime(static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | kSchedulerClock), &time) != 0)
    return std::nullopt;
  return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace

Roster::Roster(const target::Process& process, const Runtime& runtime, profile::RecordingBuilder& builder)
    : process_(process),
      runtime_(runtime),
      builder_(builder),
      is_master_(runtime.forks_workers() && !master_of(process, runtime)) {}

void Roster::refresh(int64_t now_ns) {
  const std::vector<pid_t> pids = list_members(process_, runtime_, is_master_);
  for (auto next = members_.begin(); next != members_.end();) {
    if (const pid_t pid = (next++)->first; !std::ranges::binary_search(pids, pid)) drop(pid, now_ns);
  }
  for (const pid_t pid : pids) {
    Member& member = members_.try_emplace(pid, Member{ProcessMemory(pid)}).first->second;
    if (member.refreshes++ % kRefreshesPerSecondLook != 0) continue;
    if (!member.reader) {
      admit(pid, member, now_ns);
    } else if (member.threaded) {
      update_threads(member, *member.threaded, now_ns);
    }
  }
}

void Roster::admit(pid_t pid, Member& member, int64_t now_ns) {
  auto worker = open_worker(pid, runtime_);
  if (!worker) return;
  const auto layout = check_readable(worker->process, worker->runtime);
  if (!layout) {
    if (worker->process.alive()) builder_.add_note("a worker is left out: " + layout.error().message);
    return;
  }
  if (!reader_ || reader_globals_ != worker->runtime.globals) {
    reader_ = std::make_shared<StackReader>(make_reader(**layout, *worker));
    reader_globals_ = worker->runtime.globals;
  }
  member.reader = reader_;
  member.cpu_ns = cpu_time_ns(pid);
  member.described = builder_.chunk().processes.front();
  if (pid != process_.pid()) {
    member.described.pid = pid;
    member.described.ns_pid = worker->process.ns_pid();
    member.described.start_ns = worker->process.start_unix_ns();
    member.described.command = worker->process.command();
    member.described.modules.clear();
  }
  update_threads(member, *worker, now_ns);
  if (worker->runtime.build.thread_safe) member.threaded = std::move(worker);
}

void Roster::update_threads(Member& member, const Worker& worker, int64_t now_ns) {
  const std::vector<PhpThread> found = member.finder.find(worker.process, worker.runtime);
  std::erase_if(member.threads, [&](const auto& entry) {
    const auto same = std::ranges::find(found, entry.first, &PhpThread::id);
    if (same != found.end() && same->globals == entry.second.interpreter.globals) return false;
    builder_.end_thread(entry.second.key, now_ns, false);
    return true;
  });
  for (const PhpThread& thread : found) {
    if (member.threads.contains(thread.id)) continue;
    auto watch = watch_thread(worker.process, thread.id);
    if (!watch && watch.error().error_number == EMFILE)
      builder_.add_note("some workers are left out. Fix: raise ulimit -Hn");
    const auto task = watch ? target::read_task(worker.process, thread.id) : std::nullopt;
    if (!task) continue;
    const auto key = builder_.add_thread(
        {.process = builder_.add_process(member.described),
         .os_id = thread.id,
         .ns_id = thread.ns_id,
         .name = task->stat.name,
         .start_ns = std::min(now_ns, target::unix_from_boot_ticks(task->stat.start_ticks)),
         .start_exact = true});
    const Usage so_far{watch->cpu_ns(), watch->waited_ns()};
    member.threads.emplace(thread.id, Watched{key, {thread.globals}, std::move(*watch), so_far});
  }
}

Usage Roster::take_usage() {
  for (auto& [pid, member] : members_) count_usage(pid, member);
  return std::exchange(usage_, {});
}

void Roster::count_usage(pid_t pid, Member& member) {
  int64_t used_ns = 0;
  for (auto& [id, thread] : member.threads) {
    const Usage before = std::exchange(thread.settled, {thread.watch.cpu_ns(), thread.watch.waited_ns()});
    used_ns += thread.settled.cpu_ns - before.cpu_ns;
    usage_.waited_ns += thread.settled.waited_ns - before.waited_ns;
  }
  usage_.cpu_ns += used_ns;
  // The capture counts the process that it was given. A worker may also have threads that run no PHP.
  if (pid == process_.pid() || used_ns == 0) return;
  const auto before_ns = std::exchange(member.cpu_ns, cpu_time_ns(pid));
  builder_.chunk().usage.process_cpu_ns +=
      before_ns && member.cpu_ns ? std::max<int64_t>(0, *member.cpu_ns - *before_ns) : used_ns;
}

void Roster::drop(pid_t pid, int64_t now_ns) {
  const auto found = members_.find(pid);
  if (found == members_.end()) return;
  for (auto& [id, thread] : found->second.threads) {
    thread.watch.update_cpu();
    builder_.end_thread(thread.key, now_ns, false);
  }
  count_usage(pid, found->second);
  members_.erase(found);
}

}  // namespace hotprobe::php

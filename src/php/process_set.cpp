#include "php/process_set.h"

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "base/file.h"
#include "php/scheduler_files.h"
#include "target/children.h"
#include "target/threads.h"

namespace hotprobe::php {
namespace {

constexpr int kRefreshesPerSecondLook = 5;
// One that runs no PHP is tried again after this part of the time that we have known it.
constexpr int64_t kTriesPerAge = 4;
constexpr int64_t kLongestWaitNs = 500 * kMillisecond;
// What a new process uses before the first look that can see it.
constexpr int64_t kNewbornCpuNs = 30 * kMillisecond;

// Without the checks of Process::cpu_time_ns, which take three more system calls for each worker.
std::optional<int64_t> cpu_time_ns(pid_t pid) {
  constexpr unsigned kSchedulerClock = 2;
  timespec time{};
  if (clock_gettime(static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | kSchedulerClock), &time) != 0)
    return std::nullopt;
  return time.tv_sec * kSecond + time.tv_nsec;
}

// Its counts are then all 0, as on a kernel that keeps none.
bool has_never_run(const target::Process& process, uint32_t id) {
  static const bool kernel_counts =
      parse_arrivals(read_file("/proc/self/schedstat", 256).value_or("")).has_value();
  return kernel_counts && !parse_arrivals(process.read(fmt::format("task/{}/schedstat", id)).value_or(""));
}

}  // namespace

ProcessSet::ProcessSet(const target::Process& process, const Runtime& runtime, Reach reach,
                       profile::RecordingBuilder& builder)
    : process_(process),
      runtime_(runtime),
      builder_(builder),
      reach_(reach),
      family_(process, runtime, reach) {}

bool ProcessSet::refresh(int64_t now_ns) {
  const bool has_new_program = admit_newcomers(now_ns);
  for (auto next = members_.begin(); next != members_.end();) {
    auto& [pid, member] = *next++;
    if (!family_.parents().contains(pid)) {
      drop(pid, now_ns);
    } else if (member.threaded && ++member.refreshes % kRefreshesPerSecondLook == 0) {
      update_threads(member, *member.threaded, now_ns);
    }
  }
  return has_new_program;
}

bool ProcessSet::welcome(int64_t now_ns) {
  return family_.is_lively(now_ns) && admit_newcomers(now_ns);
}

bool ProcessSet::admit_newcomers(int64_t now_ns) {
  family_.update(now_ns);
  bool has_new_program = false;
  for (const auto& [pid, parent] : family_.parents()) {
    auto entry = members_.find(pid);
    if (entry == members_.end())
      entry = members_
                  .emplace(pid, Member{.memory = ProcessMemory(pid),
                                       .threads = profile::ThreadRegistry<ThreadReading>(builder_),
                                       .met_ns = now_ns})
                  .first;
    Member& member = entry->second;
    if (member.reader || !is_worth_a_try(pid, member, now_ns) || !admit(pid, parent, member, now_ns))
      continue;
    has_new_program = has_new_program || (reach_ == Reach::descendants && !target::is_fork(pid));
  }
  return has_new_program;
}

bool ProcessSet::is_worth_a_try(pid_t pid, Member& member, int64_t now_ns) const {
  if (reach_ == Reach::descendants) {
    std::error_code ignored;
    const std::string program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored);
    if (std::exchange(member.program, program) != program) member.met_ns = member.next_try_ns = now_ns;
  }
  if (now_ns < member.next_try_ns) return false;
  member.next_try_ns = now_ns + std::min((now_ns - member.met_ns) / kTriesPerAge, kLongestWaitNs);
  return true;
}

bool ProcessSet::admit(pid_t pid, pid_t parent, Member& member, int64_t now_ns) {
  auto worker = reach_ == Reach::descendants ? open_worker(pid) : open_worker(pid, runtime_);
  if (!worker || worker->runtime.leads_programs) return false;
  // Its pid may have passed to a stranger since it was listed. From here on its files in /proc pin it.
  if (parent == 0 ? !process_.alive() : target::parent_of(worker->process) != parent) return false;
  if (has_never_run(worker->process, pid)) return false;
  const Runtime& runtime = worker->runtime;
  const auto layout = check_readable(worker->process, runtime);
  if (!layout) {
    const int cause = layout.error().error_number;
    if (cause != ESRCH && cause != EFAULT)
      builder_.add_lasting_note("a worker is left out: " + layout.error().message);
    return false;
  }
  if (reach_ == Reach::descendants && !runtime_.sapi.empty() && !has_started(worker->process, runtime))
    return false;
  const bool may_be_master = runtime.only_supervises() && (parent == 0 || reach_ == Reach::descendants);
  if (may_be_master && !master_of(worker->process, runtime)) {
    member.next_try_ns = INT64_MAX;
    return false;
  }
  member.reader = reader_for(**layout, *worker);
  member.statics = {runtime.bss_start, runtime.bss_size};
  member.is_under_roadrunner = runtime.sapi == "cli" && is_roadrunner_worker(worker->process);
  member.cpu_ns = cpu_time_ns(pid);
  member.described = builder_.chunk().processes.front();
  if (pid != process_.pid()) {
    member.described.pid = pid;
    member.described.ns_pid = worker->process.ns_pid();
    member.described.start_ns = worker->process.start_unix_ns();
    member.described.command = worker->process.command();
    member.described.version = runtime.build.version;
    member.described.labels["sapi"] = runtime.sapi;
    member.described.modules.clear();
  }
  update_threads(member, *worker, now_ns);
  if (member.described.start_ns >= began_ns_ && member.cpu_ns.value_or(INT64_MAX) < kNewbornCpuNs) {
    member.cpu_ns = 0;
    for (auto& [id, thread] : member.threads.entries()) thread.settled = {};
  }
  if (runtime.build.thread_safe) member.threaded = std::move(worker);
  return true;
}

std::shared_ptr<StackReader> ProcessSet::reader_for(const Layout& layout, const Worker& worker) {
  // A script's functions are trusted to stay where they are, and its forks load others at the same addresses.
  if (worker.runtime.sapi == "cli") return std::make_shared<StackReader>(make_reader(layout, worker));
  if (!reader_ || reader_globals_ != worker.runtime.globals) {
    reader_ = std::make_shared<StackReader>(make_reader(layout, worker));
    reader_globals_ = worker.runtime.globals;
  }
  return reader_;
}

void ProcessSet::update_threads(Member& member, const Worker& worker, int64_t now_ns) {
  const std::vector<PhpThread> found = member.finder.find(worker.process, worker.runtime);
  for (auto& [id, thread] : member.threads.entries()) {
    const auto same = std::ranges::find(found, id.thread, &PhpThread::id);
    if (same == found.end() || same->globals != thread.interpreter.globals)
      member.threads.end(thread, now_ns, false);
  }
  member.threads.pass_on_endings();
  member.threads.forget_if([](const Watched& thread) { return thread.ended_ns != 0; });
  for (const PhpThread& thread : found) {
    if (member.threads.find({thread.id}) != nullptr) continue;
    auto watch = watch_thread(worker.process, thread.id);
    if (!watch && watch.error().error_number == EMFILE)
      builder_.add_lasting_note("some workers are left out. Fix: raise ulimit -Hn");
    const auto task = watch ? target::read_task(worker.process, thread.id) : std::nullopt;
    if (!task) continue;
    const Usage so_far{watch->cpu_ns(), watch->waited_ns()};
    member.threads.add({thread.id},
                       {.process = builder_.add_process(member.described),
                        .os_id = thread.id,
                        .ns_id = thread.ns_id,
                        .name = task->stat.name,
                        .start_ns = std::min(now_ns, target::unix_from_boot_ticks(task->stat.start_ticks)),
                        .start_exact = true},
                       {{thread.globals}, std::move(*watch), so_far});
  }
}

Usage ProcessSet::take_usage() {
  for (auto& [pid, member] : members_) count_usage(pid, member);
  return std::exchange(usage_, {});
}

void ProcessSet::count_usage(pid_t pid, Member& member) {
  int64_t used_ns = 0;
  for (auto& [id, thread] : member.threads.entries()) {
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

void ProcessSet::drop(pid_t pid, int64_t now_ns) {
  const auto found = members_.find(pid);
  if (found == members_.end()) return;
  for (auto& [id, thread] : found->second.threads.entries()) {
    thread.watch.update_cpu();
    if (!thread.watch.is_there()) usage_.cpu_ns += thread.last_stretch_ns;
    found->second.threads.end(thread, now_ns, false);
  }
  found->second.threads.pass_on_endings();
  count_usage(pid, found->second);
  members_.erase(found);
}

}  // namespace hotprobe::php

#include "capture/vitals.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/child_process.h"
#include "base/file.h"
#include "base/text.h"
#include "profile/marks.h"
#include "target/children.h"
#include "target/exit_status.h"

namespace hotprobe::capture {
namespace {

constexpr int64_t kLevelsEveryNs = 500 * kMillisecond;
// The kernel holds up the process's own mmap calls while it counts pages.
constexpr int64_t kRestsForSplit = 40;
constexpr uint64_t kNoticedChangeBytes = 512 << 10;
constexpr int64_t kSplitHoldsNs = 3 * kSecond;
constexpr uint64_t kLargestGuardBytes = 64 << 10;
constexpr size_t kMaxPinnedWorkers = 256;

struct Pages {
  uint64_t resident_bytes = 0;
  uint64_t own_bytes = 0;  // those of no file
};

Pages pages_in(std::string_view statm) {
  take_word(statm);
  const uint64_t resident = parse_number<uint32_t>(take_word(statm)).value_or(0);
  const uint64_t shared = parse_number<uint32_t>(take_word(statm)).value_or(0);
  const auto page_bytes = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  return {resident * page_bytes, (resident - std::min(resident, shared)) * page_bytes};
}

// None if that is the subject itself.
std::optional<target::Process> largest_worker(const runtime::Subject& subject, std::span<const pid_t> pids) {
  const auto size_of = [](pid_t pid) {
    return pages_in(read_file(fmt::format("/proc/{}/statm", pid), 256).value_or("")).own_bytes;
  };
  const auto largest = std::ranges::max_element(pids, {}, size_of);
  if (largest == pids.end() || *largest == subject.process.pid()) return std::nullopt;
  Result<target::Process> worker = target::Process::open(*largest);
  return worker ? std::optional(std::move(*worker)) : std::nullopt;
}

Result<std::vector<uint64_t>> read_split(const target::Process& process,
                                         const runtime::MemoryReader::HeapTest& is_heap) {
  HP_TRY(const std::string smaps, process.read("smaps", size_t{256} << 20));
  return split_memory(target::parse_smaps(smaps), is_heap);
}

Result<runtime::MemoryReader::HeapTest> heap_test_of(const runtime::Subject& subject) {
  const runtime::MemoryReader* reader = subject.instance->memory();
  return reader != nullptr ? reader->open_heap_test(subject)
                           : fail("{} does not tell it", subject.driver->name);
}

// A shell reports a signal as 128 and its number. Those that ask a process to stop are no crash.
bool is_crash(int status) {
  const int code = shell_status(status);
  return code != 0 && code != 128 + SIGTERM && code != 128 + SIGINT && code != 128 + SIGHUP;
}

// A master ends its own workers with other signals.
bool is_crash_of_worker(int status) {
  constexpr std::array kFaults{SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
  return WIFSIGNALED(status) && std::ranges::count(kFaults, WTERMSIG(status)) > 0;
}

}  // namespace

std::vector<uint64_t> split_memory(std::span<const target::ResidentMapping> mappings,
                                   const runtime::MemoryReader::HeapTest& is_heap) {
  std::vector<uint64_t> parts(profile::kMemoryParts);
  const target::Mapping* below = nullptr;
  for (const auto& [mapping, resident_bytes] : mappings) {
    // A thread's stack lies on a guard page.
    const bool is_guarded = below != nullptr && below->end == mapping.start && below->inode == 0 &&
                            !below->writable && below->end - below->start <= kLargestGuardBytes;
    below = &mapping;
    if (resident_bytes == 0) continue;
    const profile::MemoryPart part = mapping.executable                        ? profile::kCodePages
                                     : mapping.inode != 0                      ? profile::kFilePages
                                     : is_heap && is_heap(mapping)             ? profile::kGcHeap
                                     : is_guarded || mapping.path == "[stack]" ? profile::kStackPages
                                                                               : profile::kNativeHeap;
    parts[part] += resident_bytes;
  }
  return parts;
}

Result<profile::ResidentMemory> read_resident_memory(const runtime::Subject& subject) {
  const auto worker = largest_worker(
      subject, subject.is_master() ? target::descendants_of(subject.process.pid()) : std::vector<pid_t>());
  const target::Process& process = worker ? *worker : subject.process;
  profile::ResidentMemory memory;
  HP_TRY(memory.parts, read_split(process, heap_test_of(subject).value_or(nullptr)));
  for (const uint64_t bytes : memory.parts) memory.bytes += bytes;
  if (const auto container = target::Cgroup(process).memory()) {
    memory.container_bytes = container->used_bytes;
    memory.limit_bytes = container->limit_bytes;
  }
  return memory;
}

VitalsWatch::VitalsWatch(const runtime::Subject& subject, const target::Cgroup& cgroup,
                         profile::RecordingBuilder& builder)
    : subject_(subject),
      cgroup_(cgroup),
      builder_(builder),
      latest_oom_kills_{cgroup.oom_kills(), target::count_oom_kills()} {
  oom_kills_ = latest_oom_kills_;
}

void VitalsWatch::set_splitting(bool splits) {
  if (!splits) next_parts_.reset();
  if (!splits || next_parts_) return;
  Result<runtime::MemoryReader::HeapTest> test = heap_test_of(subject_);
  if (!test) {
    builder_.add_note("memory is not split, because the GC heap cannot be told from the rest: " +
                      test.error().message);
    return;
  }
  is_heap_ = std::move(*test);
  next_parts_ = Deadline::after(0);
}

void VitalsWatch::tend(bool has_exited) {
  if (has_exited && !std::exchange(has_ended_, true)) note_end();
  if (has_ended_ || !next_levels_.passed()) return;
  next_levels_ = Deadline::after(kLevelsEveryNs);
  std::vector<pid_t> pids;
  for (const profile::Process& process : builder_.chunk().processes)
    pids.push_back(static_cast<pid_t>(process.pid));
  const auto worker = pids.size() > 1 ? largest_worker(subject_, pids) : std::nullopt;
  read_levels(worker ? *worker : subject_.process);
  follow_workers();
}

void VitalsWatch::follow_workers() {
  std::erase_if(workers_, [&](const auto& entry) {
    const auto& [pid, worker] = entry;
    if (worker.alive()) return false;
    if (const auto status = target::read_exit_status(worker); status && is_crash_of_worker(*status))
      note_end_of_worker(profile::kEndedInCrash, fmt::format("worker {} {}", pid, describe_exit(*status)));
    return true;
  });
  for (const profile::Process& listed : builder_.chunk().processes) {
    const auto pid = static_cast<pid_t>(listed.pid);
    if (pid == subject_.process.pid() || workers_.contains(pid) || workers_.size() >= kMaxPinnedWorkers)
      continue;
    // Its pid may have passed to a stranger.
    Result<target::Process> worker = target::Process::open(pid);
    if (worker && worker->alive() && std::abs(worker->start_unix_ns() - listed.start_ns) < 100 * kMillisecond)
      workers_.emplace(pid, std::move(*worker));
  }
}

void VitalsWatch::read_levels(const target::Process& process) {
  const uint64_t resident_bytes = pages_in(process.read("statm").value_or("")).resident_bytes;
  if (resident_bytes == 0) return;  // it is on its way out
  const auto add = [&, now_ns = unix_ns()](std::string_view name, uint64_t bytes) {
    builder_.chunk().counters.push_back({now_ns, std::string(name), static_cast<double>(bytes)});
  };
  add(profile::kResidentCounter, resident_bytes);
  container_ = cgroup_.memory();
  if (container_) {
    add(profile::kContainerCounter, container_->used_bytes);
    add(profile::kContainerLimitCounter, container_->limit_bytes);
  } else {
    add(profile::kMachineMemoryCounter, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  }
  oom_kills_ = std::exchange(latest_oom_kills_, {cgroup_.oom_kills(), target::count_oom_kills()});
  if (subject_.is_master() && container_ && oom_kills_.in_group &&
      latest_oom_kills_.in_group > oom_kills_.in_group)
    note_end_of_worker(profile::kEndedByOomKill,
                       "the kernel killed a process of its container for lack of memory, at its limit of " +
                           format_bytes(container_->limit_bytes));
  if (next_parts_ && next_parts_->passed()) read_parts(process, resident_bytes);
}

void VitalsWatch::read_parts(const target::Process& process, uint64_t resident_bytes) {
  const uint64_t change =
      std::max(resident_bytes, split_.resident_bytes) - std::min(resident_bytes, split_.resident_bytes);
  if (change < kNoticedChangeBytes && !split_.holds.passed()) return;
  split_ = {resident_bytes, Deadline::after(kSplitHoldsNs)};
  const int64_t began_ns = unix_ns();
  const std::vector<uint64_t> parts = read_split(process, is_heap_).value_or(std::vector<uint64_t>());
  next_parts_ = Deadline::after(kRestsForSplit * (unix_ns() - began_ns));
  if (parts.empty() || parts[profile::kNativeHeap] == 0) return;
  for (size_t part = 0; part < parts.size(); ++part) {
    builder_.chunk().counters.push_back(
        {began_ns, std::string(profile::kPartCounters[part]), static_cast<double>(parts[part])});
  }
}

// A container's group goes with its last process, and then only the machine's count is left.
bool VitalsWatch::was_oom_killed() const {
  const std::optional<uint64_t> in_group = cgroup_.oom_kills();
  if (in_group && oom_kills_.in_group) return *in_group > *oom_kills_.in_group;
  return oom_kills_.on_machine && target::count_oom_kills() > oom_kills_.on_machine;
}

void VitalsWatch::note_end_of_worker(std::string_view kind, std::string text) {
  const int64_t now_ns = unix_ns();
  builder_.add_span(0, profile::kEndSpan, now_ns, now_ns,
                    {{profile::kEndKind, std::string(kind)},
                     {profile::kEndOfWorker, "true"},
                     {profile::kEndText, std::move(text)}});
}

void VitalsWatch::note_end() {
  const std::optional<int> status = target::read_exit_status(subject_.process);
  std::string_view kind = !status             ? profile::kEndedUnseen
                          : is_crash(*status) ? profile::kEndedInCrash
                                              : profile::kEndedWell;
  std::string text =
      "the process " + (status ? describe_exit(*status) : "has ended, and only its parent knows how");
  if (shell_status(status.value_or(SIGKILL)) == 128 + SIGKILL && was_oom_killed()) {
    kind = profile::kEndedByOomKill;
    text = "the kernel killed the process for lack of memory";
    if (container_) text += ", at its limit of " + format_bytes(container_->limit_bytes);
  }
  const int64_t now_ns = unix_ns();
  builder_.add_span(0, profile::kEndSpan, now_ns, now_ns,
                    {{profile::kEndKind, std::string(kind)}, {profile::kEndText, text}});
}

}  // namespace hotprobe::capture

#include "clr/scheduler.h"

#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "clr/os.h"

namespace hotprobe::probe::scheduler {
namespace {

constexpr uint64_t kShortestSliceNs = 100'000;
// From a timer's expiry until the running thread has to stop. Any later, and it stopped for another reason.
constexpr int64_t kLongestInterruptNs = 50'000;
constexpr int64_t kClockErrorNs = 5'000;

// As sched_setattr takes it.
struct Attributes {
  uint32_t size;
  uint32_t policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t slice_ns;
  uint64_t deadline_ns;
  uint64_t period_ns;
};

// Opening a file costs as much as reading it.
struct OpenFile {
  uint32_t thread;  // 0: free
  long fd;
};
constinit std::array<OpenFile, 8> sched_files{};

void close(OpenFile& file) {
  if (file.thread != 0 && file.fd >= 0) system_call(SYS_close, file.fd);
  file.thread = 0;
}

// The latest used is first.
OpenFile& sched_file_of(uint32_t thread) {
  auto* file = std::ranges::find(sched_files, thread, &OpenFile::thread);
  if (file == sched_files.end()) {
    close(*--file);
    *file = {thread, open_thread_file(thread, "sched")};
  }
  for (; file != sched_files.begin(); --file) std::swap(*file, file[-1]);
  return *file;
}

// The file gives milliseconds with six decimals.
int64_t last_ran_ns(uint32_t thread) {
  std::array<char, 256> text{};
  OpenFile& file = sched_file_of(thread);
  if (file.fd < 0 || system_call(SYS_pread64, file.fd, text.data(), text.size() - 1, 0) <= 0) close(file);
  const char* digit = std::strstr(text.data(), "se.exec_start   ");
  int64_t ns = 0;
  for (; digit != nullptr && *digit != '\n' && *digit != '\0'; ++digit) {
    if (*digit >= '0' && *digit <= '9') ns = ns * 10 + (*digit - '0');
  }
  return ns;
}

bool is_runnable(uint32_t thread) {
  std::array<char, 96> stat;
  const char* name_end =
      read_thread_file(thread, "stat", stat.data(), stat.size()) ? std::strrchr(stat.data(), ')') : nullptr;
  return name_end != nullptr && name_end[1] != '\0' && name_end[2] == 'R';
}

}  // namespace

void ask_for_prompt_wakeups() {
  // With slack, our timer would wait for the next of the process's own.
  system_call(SYS_prctl, PR_SET_TIMERSLACK, 1);
  // From Linux 6.12 a short slice goes first. Before 6.6 a thread that has slept does so anyway.
  Attributes attributes{};
  if (system_call(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.slice_ns = kShortestSliceNs;
  system_call(SYS_sched_setattr, 0, &attributes, 0);
}

bool is_on_core(uint32_t thread, int64_t cpu_ns) {
  return cpu_time_ns(thread) > cpu_ns;
}

int64_t Wakeup::delay_ns() const {
  return now_ns() - due_ns_;
}

bool Wakeup::has_displaced(uint32_t thread) {
  if (due_by_scheduler_ns_ < 0) {
    const uint32_t self = current_thread();
    cpu_time_ns(self);  // brings our own last_ran_ns up to now
    const int64_t delay = delay_ns();
    due_by_scheduler_ns_ = std::max<int64_t>(0, last_ran_ns(self) - delay);
  }
  if (due_by_scheduler_ns_ == 0) return false;
  const int64_t after_ns = last_ran_ns(thread) - due_by_scheduler_ns_;
  return after_ns > -kClockErrorNs && after_ns < kLongestInterruptNs && is_runnable(thread);
}

void close_files() {
  for (OpenFile& file : sched_files) close(file);
}

Position position_of(uint32_t thread) {
  std::array<char, 256> text;
  // Only root may read this file of a process that is not dumpable.
  if (!read_thread_file(thread, "syscall", text.data(), text.size()))
    return {.blocked = !is_runnable(thread)};
  // Either "running", or the call's number and arguments, and then sp and ip.
  Position position{.blocked = text[0] != 'r'};
  long number = 0;
  for (const char* at = text.data(); *at >= '0' && *at <= '9'; ++at) number = 10 * number + (*at - '0');
  position.is_on_futex = number == SYS_futex;
  for (const char* at = text.data(); (at = std::strstr(at, " 0x")) != nullptr; at += 3) {
    position.sp = position.ip;
    position.ip = read_hex(at + 3);
  }
  return position;
}

}  // namespace hotprobe::probe::scheduler

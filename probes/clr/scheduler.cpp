#include "clr/scheduler.h"

#include <sched.h>
#include <sys/prctl.h>

#include <array>
#include <cstring>

#include "clr/os.h"

namespace hotprobe::probe::scheduler {
namespace {

constexpr uint64_t kShortestSliceNs = 100'000;
// Between the end of one thread's time and the start of the next one's.
constexpr int64_t kSwitchNs = 5'000;
constexpr int64_t kUnknown = -1;
constexpr int kProcessorField = 39;  // of the stat file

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

constinit int64_t cpu_at_sleep_ns = 0;
constinit int64_t woke_at_ns = kUnknown;  // by the scheduler's clock; 0 if the kernel does not tell

// The sched file gives milliseconds with six decimals.
int64_t nanoseconds_after(const char* text, const char* key) {
  const char* digit = std::strstr(text, key);
  int64_t ns = 0;
  for (; digit != nullptr && *digit != '\n' && *digit != '\0'; ++digit) {
    if (*digit >= '0' && *digit <= '9') ns = ns * 10 + (*digit - '0');
  }
  return ns;
}

struct Times {
  int64_t last_ran_ns = 0;
  int64_t cpu_ns = 0;
};

Times times_of(uint32_t thread) {
  std::array<char, 384> text;
  if (!read_thread_file(thread, "sched", text.data(), text.size())) return {};
  return {nanoseconds_after(text.data(), "\nse.exec_start  "),
          nanoseconds_after(text.data(), "\nse.sum_exec_runtime  ")};
}

struct Status {
  bool runnable = false;
  uint32_t core = 0;
};

Status status_of(uint32_t thread) {
  std::array<char, 1024> text;
  const char* at =
      read_thread_file(thread, "stat", text.data(), text.size()) ? std::strrchr(text.data(), ')') : nullptr;
  if (at == nullptr || at[1] == '\0') return {};
  Status status{.runnable = at[2] == 'R'};
  for (int field = 2; *at != '\0' && field <= kProcessorField; ++at) {
    if (*at == ' ') {
      ++field;
    } else if (field == kProcessorField) {
      status.core = status.core * 10 + (*at - '0');
    }
  }
  return status;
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

void going_to_sleep(int64_t own_cpu_ns) {
  cpu_at_sleep_ns = own_cpu_ns;
  woke_at_ns = kUnknown;
}

bool is_on_core(uint32_t thread, int64_t cpu_ns) {
  return cpu_time_ns(thread) > cpu_ns;
}

bool was_displaced(uint32_t thread) {
  if (woke_at_ns == kUnknown) {
    const Times own = times_of(current_thread());
    woke_at_ns = own.last_ran_ns == 0 ? 0 : own.last_ran_ns - (own.cpu_ns - cpu_at_sleep_ns);
  }
  if (woke_at_ns == 0 || times_of(thread).last_ran_ns < woke_at_ns - kSwitchNs) return false;
  uint32_t own_core = 0;
  system_call(SYS_getcpu, &own_core, nullptr, nullptr);
  const Status status = status_of(thread);
  return status.runnable && status.core == own_core;
}

Position position_of(uint32_t thread) {
  std::array<char, 256> text;
  // Only root may read this file of a process that is not dumpable.
  if (!read_thread_file(thread, "syscall", text.data(), text.size()))
    return {.blocked = !status_of(thread).runnable};
  // Either "running", or the call's number and arguments, and then sp and ip.
  Position position{.blocked = text[0] != 'r'};
  for (const char* at = text.data(); (at = std::strstr(at, " 0x")) != nullptr; at += 3) {
    position.sp = position.ip;
    position.ip = read_hex(at + 3);
  }
  return position;
}

}  // namespace hotprobe::probe::scheduler

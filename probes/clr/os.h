// The little that the probe needs from Linux. Nothing here allocates or locks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>

#include "arch/system_call.h"
#include "probe_arch/abi.h"

namespace hotprobe::probe {

constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kSecond = 1'000'000'000;

int64_t now_ns();
int64_t unix_now_ns();
void sleep_ns(int64_t duration_ns);
inline timespec to_timespec(int64_t ns) {
  return {ns / kSecond, ns % kSecond};
}

uint32_t current_thread();
clockid_t cpu_clock_of(uint32_t thread);
// Negative if the thread is gone.
int64_t cpu_time_ns(uint32_t thread);

// Asks the kernel, so that a bad address gives an answer and not a fault.
bool is_readable(uint64_t address, uint64_t size);

// Negative if it cannot.
long open_thread_file(uint32_t thread, const char* name);
// Reads /proc/self/task/THREAD/NAME as a zero-terminated text; false if it cannot.
bool read_thread_file(uint32_t thread, const char* name, char* text, size_t capacity);

// Lower-case digits, up to the first space or line end.
uint64_t read_hex(const char* digits);

constexpr uint64_t signal_bit(int signal) {
  return uint64_t{1} << (signal - 1);
}

struct SignalState {
  uint64_t blocked = 0;  // none if the thread is gone
  bool asleep = false;
};
SignalState signal_state(uint32_t thread);

// In [1, limit].
int64_t random_up_to(int64_t limit);

// Polls until `done` or for `limit_ns`, and says which.
template <typename Condition>
bool wait_until(int64_t limit_ns, Condition done) {
  const int64_t deadline_ns = now_ns() + limit_ns;
  for (int64_t pause_ns = 20'000; !done(); pause_ns += pause_ns < 10 * kMillisecond ? pause_ns : 0) {
    if (now_ns() > deadline_ns) return false;
    sleep_ns(pause_ns);
  }
  return true;
}

}  // namespace hotprobe::probe

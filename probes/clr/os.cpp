#include "clr/os.h"

#include <fcntl.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>

namespace hotprobe::probe {
namespace {

int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

char* append(char* out, const char* text) {
  while (*text != '\0') *out++ = *text++;
  return out;
}

char* append_number(char* out, uint32_t number) {
  if (number >= 10) out = append_number(out, number / 10);
  *out = static_cast<char>('0' + number % 10);
  return out + 1;
}

}  // namespace

int64_t now_ns() {
  return read_clock(CLOCK_MONOTONIC);
}
int64_t unix_now_ns() {
  return read_clock(CLOCK_REALTIME);
}

void sleep_ns(int64_t duration_ns) {
  const timespec duration = to_timespec(duration_ns);
  system_call(SYS_nanosleep, &duration, nullptr);
}

uint32_t current_thread() {
  return system_call(SYS_gettid);
}

clockid_t cpu_clock_of(uint32_t thread) {
  constexpr uint32_t kSchedulerClockOfThread = 6;  // the kernel's encoding, as in pthread_getcpuclockid
  return static_cast<clockid_t>(~thread << 3 | kSchedulerClockOfThread);
}

int64_t cpu_time_ns(uint32_t thread) {
  timespec time{};
  if (system_call(SYS_clock_gettime, cpu_clock_of(thread), &time) != 0) return -1;
  return time.tv_sec * kSecond + time.tv_nsec;
}

bool is_readable(uint64_t address, uint64_t size) {
  if (address < kPageBytes || address + size < address) return false;
  // The kernel copies the mask in before it rejects the operation, so this call changes nothing.
  constexpr int kNoSuchOperation = -1;
  for (uint64_t page = address & ~(kPageBytes - 1); page < address + size; page += kPageBytes) {
    if (system_call(SYS_rt_sigprocmask, kNoSuchOperation, page, nullptr, 8) != -EINVAL) return false;
  }
  return true;
}

long open_thread_file(uint32_t thread, const char* name) {
  std::array<char, 64> path{};
  append(append(append_number(append(path.data(), "/proc/self/task/"), thread), "/"), name);
  return system_call(SYS_openat, AT_FDCWD, path.data(), O_RDONLY | O_CLOEXEC);
}

bool read_thread_file(uint32_t thread, const char* name, char* text, size_t capacity) {
  const long fd = open_thread_file(thread, name);
  if (fd < 0) return false;
  const long size = system_call(SYS_read, fd, text, capacity - 1);
  system_call(SYS_close, fd);
  if (size <= 0) return false;
  text[size] = '\0';
  return true;
}

uint64_t read_hex(const char* digits) {
  uint64_t value = 0;
  for (; *digits > ' '; ++digits) value = value << 4 | (*digits <= '9' ? *digits - '0' : *digits - 'a' + 10);
  return value;
}

SignalState signal_state(uint32_t thread) {
  std::array<char, 4096> status;
  if (!read_thread_file(thread, "status", status.data(), status.size())) return {};
  const char* digit = std::strstr(status.data(), "\nSigBlk:\t");
  if (digit == nullptr) return {};
  return {read_hex(digit + 9), std::strstr(status.data(), "State:\tS") != nullptr};
}

int64_t random_up_to(int64_t limit) {
  static constinit std::atomic<uint64_t> counter = 0;
  uint64_t bits = now_ns() + counter.fetch_add(0x9E3779B97F4A7C15, std::memory_order_relaxed);
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return 1 + static_cast<int64_t>((bits ^ bits >> 31) % limit);
}

}  // namespace hotprobe::probe

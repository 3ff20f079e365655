#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace hotprobe {

constexpr int64_t kMicrosecond = 1'000;
constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kSecond = 1'000'000'000;

int64_t monotonic_ns();

// Unix time that does not jump when the system clock is set: the offset is taken once.
int64_t unix_from_monotonic(int64_t time_ns);
inline int64_t unix_ns() {
  return unix_from_monotonic(monotonic_ns());
}

// Returns early when a signal is handled.
void sleep_ns(int64_t duration_ns);

class Deadline {
 public:
  static Deadline after(int64_t duration_ns) { return Deadline(monotonic_ns() + duration_ns); }
  bool passed() const { return remaining_ns() == 0; }
  int64_t remaining_ns() const;

 private:
  explicit Deadline(int64_t at_ns) : at_ns_(at_ns) {}
  int64_t at_ns_;
};

// Reads "500ms", "30s", "5m", "1h30m", "00:00:30", "dd:hh:mm:ss" or plain seconds, up to a year.
Result<int64_t> parse_duration(std::string_view text);

// "740 µs", "12.3 ms", "4.20 s", "2m 05s", "3h 07m".
std::string format_duration(int64_t duration_ns);

// Local time through strftime.
std::string format_time(int64_t unix_time_ns, const char* pattern = "%Y-%m-%d %H:%M:%S");

// UTC with milliseconds, for JSON.
std::string format_iso8601(int64_t unix_time_ns);

}  // namespace hotprobe

// A fault that a recording gives evidence for. README.md here states the rule for each kind.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hotprobe::analysis {

// These names are in JSON and in the rules of `watch`.
namespace kind {
constexpr const char* kOomKill = "oom_kill";
constexpr const char* kCrash = "crash";
constexpr const char* kOutOfMemory = "out_of_memory";
constexpr const char* kDeadlock = "deadlock";
constexpr const char* kSemaphore = "semaphore_wait";
constexpr const char* kConnectionPool = "connection_pool";
constexpr const char* kStarvation = "thread_pool_starvation";
constexpr const char* kContention = "lock_contention";
constexpr const char* kSessionLock = "session_lock";
constexpr const char* kFileLock = "file_lock";
constexpr const char* kGrowingHeap = "growing_heap";
constexpr const char* kNativeLeak = "native_leak";
constexpr const char* kNearMemoryLimit = "near_memory_limit";
constexpr const char* kExceptionStorm = "exception_storm";
constexpr const char* kLargeAllocations = "large_allocations";
constexpr const char* kGcTime = "gc_time";
constexpr const char* kSpinning = "spinning_thread";
constexpr const char* kThrottling = "cpu_throttling";
constexpr const char* kCpuShortage = "cpu_shortage";
constexpr const char* kSlowRequests = "slow_requests";
constexpr const char* kRepeatedQuery = "n_plus_one";
constexpr const char* kSlowQuery = "slow_query";
constexpr const char* kSlowHttp = "slow_http";
constexpr const char* kHotMethod = "hot_method";
constexpr const char* kSaturatedPool = "saturated_pool";
constexpr const char* kSlowCall = "slow_call";
}  // namespace kind

// A place in the user's code. Any part may be unknown.
struct Site {
  std::string method;
  std::string file;
  uint32_t line = 0;
  std::string endpoint;
  auto operator<=>(const Site&) const = default;
};

// The command of hotprobe that tells more.
struct NextStep {
  std::string command;  // `report` takes the recording, and any other the process
  std::vector<std::string> flags;
  bool reads_recording() const { return command == "report"; }
};

struct Finding {
  std::string kind;
  std::string title;
  Site site;
  std::vector<std::string> evidence;
  std::string advice;
  NextStep next;
  int64_t lost_ns = 0;    // by threads or requests; it orders the findings of one rank
  int rank = 0;           // a cause has a lower one than its symptoms
  bool is_gross = false;  // more than a process that is merely held back would show
};

inline double share_of(auto part, auto whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace hotprobe::analysis

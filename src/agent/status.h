// What the agent says about itself: all of it in a file of its state folder, and the numbers in /metrics.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "agent/found.h"
#include "base/fd.h"
#include "profile/recording.h"

namespace hotprobe::agent {

enum class State : uint8_t {
  waiting,  // for its pod's name, its runtime, its next window or room
  attaching,
  profiling,
  lent,    // to a hotprobe with which it cannot share
  failed,  // it is tried again later
  paused,  // it kept dying
  excluded,
  in_pool,  // its master stands for it
};
constexpr std::array<std::string_view, 8> kStateNames{"waiting", "attaching", "profiling", "lent",
                                                      "failed",  "paused",    "excluded",  "in-pool"};

enum class Drop : uint8_t { spool_full, spool_failed, refused, too_old, queue_full };
constexpr std::array<std::string_view, 5> kDropNames{"spool_full", "spool_failed", "refused", "too_old",
                                                     "queue_full"};

struct ProcessStatus {
  Found found;
  std::string service;
  profile::Labels labels;
  std::string events;
  std::string engine;
  State state = State::waiting;
  std::string reason;
  std::string note;  // the capture's latest
  uint64_t samples = 0;
  uint64_t lost = 0;  // samples
};

struct DestinationStatus {
  std::string name;
  std::string url;
  uint64_t sent = 0;
  uint64_t sent_bytes = 0;
  uint64_t failures = 0;
  uint64_t spooled = 0;
  uint64_t spooled_bytes = 0;
  std::array<uint64_t, kDropNames.size()> dropped{};
  std::string error;  // empty if the last attempt worked
};

enum class ApiState : uint8_t { off, connecting, watching, failed };
constexpr std::array<std::string_view, 4> kApiStateNames{"off", "connecting", "watching", "failed"};

struct ApiStatus {
  ApiState state = ApiState::off;
  std::string error;
  uint64_t pods = 0;
  uint64_t lists = 0;
};

struct Totals {
  uint64_t attaches = 0;
  uint64_t failures = 0;
  uint64_t samples = 0;
  uint64_t lost_samples = 0;
  uint64_t cost_ns = 0;
};

struct Status {
  std::string listen;
  int64_t scan_ns = 0;
  uint64_t scans = 0;
  uint64_t scanned = 0;
  uint64_t unexamined = 0;  // they wait for a closer look
  std::vector<std::pair<pid_t, std::string>> unreadable;
  ApiStatus api;
  Totals totals;
  std::vector<DestinationStatus> destinations;
  std::vector<ProcessStatus> processes;
};

std::string to_json(const Status& status);
// Prometheus text. It names no process, since anyone may ask for it.
std::string to_metrics(const Status& status);

std::string status_path();

// Held for as long as an agent runs. The kernel releases it if that is killed.
Result<Fd> lock_state_folder();
std::string lock_path();
// Fails, with a fix, unless an agent holds the lock.
Result<> check_agent_runs();

}  // namespace hotprobe::agent

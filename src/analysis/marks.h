// The spans of profile/marks.h: how close looks at a process get into a recording, and what they add up to.
#pragma once

#include <deque>
#include <span>

#include "analysis/finding.h"
#include "analysis/frame_rules.h"
#include "profile/waits.h"

namespace hotprobe::analysis {

// Returns whether requests queue for a semaphore or a connection.
bool add_awaits(profile::Recording& chunk, int64_t time_ns, std::span<const profile::AwaitGroup> groups,
                FrameRules rules);
void add_deadlock(profile::Recording& chunk, int64_t time_ns, const Finding& deadlock);

// Async methods that wait at one line of the user's.
struct PendingAwaits {
  Site site;
  Role role = Role::none;
  std::string call;  // what that line awaits
  uint64_t count = 0;
};

struct AwaitSearch {
  int64_t time_ns = 0;
  std::vector<PendingAwaits> groups;
};

struct Trigger {
  int64_t time_ns = 0;
  std::string rule;
  std::string cause;
};

class Marks {
 public:
  void add(const profile::Recording& chunk);

  // Of each, only the latest are kept. The oldest of those comes first.
  const std::deque<AwaitSearch>& searches() const { return searches_; }
  const std::deque<Trigger>& triggers() const { return triggers_; }
  // Deadlocks, and a bad end of the process.
  const std::vector<Finding>& findings() const { return findings_; }

 private:
  void add_finding(Finding finding);

  std::deque<AwaitSearch> searches_;
  std::deque<Trigger> triggers_;
  std::vector<Finding> findings_;
};

// Without its evidence.
Finding deadlock_of(size_t threads);

}  // namespace hotprobe::analysis

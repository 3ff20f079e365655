#pragma once

#include <span>
#include <unordered_map>

#include "analysis/call_tree.h"
#include "analysis/timeline.h"

namespace hotprobe::analysis {

struct StateInterval {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  profile::ThreadState state = profile::ThreadState::unknown;
  bool operator==(const StateInterval&) const = default;
};

// Finds the frames that have much of the weight, in fixed memory (the summary of Misra and Gries).
class FrequentFrames {
 public:
  void add(profile::FrameId frame, int64_t weight);
  // The heaviest, if it certainly has `least_weight`.
  std::optional<profile::FrameId> heaviest(int64_t least_weight) const;

 private:
  struct Candidate {
    profile::FrameId frame = 0;
    int64_t weight = 0;
  };
  std::array<Candidate, 16> candidates_{};
};

struct HotThread {
  profile::Thread thread;
  int64_t cpu_ns = 0;
  int64_t running_ns = 0;  // this and the next two are wall time
  int64_t runnable_ns = 0;
  int64_t waiting_ns = 0;
  Timeline activity;                     // CPU time, or without the event cpu, time in the running state
  std::vector<StateInterval> intervals;  // only with Keep::everything
  FrequentFrames cpu_leaves;
  profile::StackId last_wall_node = profile::kEmptyStack;
  profile::StackId last_cpu_node = profile::kEmptyStack;
  profile::ThreadState last_state = profile::ThreadState::unknown;
  std::string last_endpoint;
  std::string last_holder;  // of a lock that it has waited for

  std::optional<profile::FrameId> hottest_leaf() const { return cpu_leaves.heaviest(cpu_ns / 20 + 1); }
};

class ThreadTable {
 public:
  enum class Keep : uint8_t {
    // Of the threads that have ended only the busiest are kept, so that memory stays flat under churn.
    busiest,
    everything,
  };
  struct Dropped {
    uint64_t threads = 0;
    int64_t cpu_ns = 0;
  };

  explicit ThreadTable(Keep keep) : keep_(keep) {}

  // `nodes` is what tree.add(chunk) returned, and `origin_ns` is where every timeline begins.
  void add(const profile::Recording& chunk, const CallTree& tree, std::span<const profile::StackId> nodes,
           int64_t origin_ns);

  // The pointers hold until the next add().
  std::vector<const HotThread*> busiest_first() const;
  std::vector<const HotThread*> oldest_first() const;
  const Dropped& dropped() const { return dropped_; }

 private:
  void add_wall(HotThread& row, const profile::Sample& sample) const;
  void drop_least_busy(const profile::Recording& last_chunk);

  Keep keep_;
  std::unordered_map<uint64_t, HotThread> threads_;
  Dropped dropped_;
};

}  // namespace hotprobe::analysis

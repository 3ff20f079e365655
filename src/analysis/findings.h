// The findings that come from what threads do over time: starvation, contention, spins and a lack of CPU.
#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "analysis/activity.h"
#include "analysis/finding.h"
#include "analysis/timeline.h"

namespace hotprobe::analysis {

class Diagnoser {
 public:
  // `nodes` is what tree.add(chunk) returned, and `origin_ns` is the start of the first chunk.
  void add(const profile::Recording& chunk, const CallTree& tree, std::span<const profile::StackId> nodes,
           int64_t origin_ns);

  // `facts` has the time range and the usage of all chunks.
  std::vector<Finding> findings(const profile::Recording& facts, const CallTree& tree) const;

 private:
  // Where threads block, by the user's deepest method.
  struct WaitSite {
    Timeline threads;
    int64_t total_ns = 0;
    int64_t longest_ns = 0;
    profile::StackId node = profile::kEmptyStack;  // of the longest wait
    std::map<std::string, int64_t> holders;        // the time of the waits for each
  };
  // The one place that has most of a thread's CPU samples, if there is one: a majority vote.
  struct SpinSuspect {
    profile::Thread thread;
    profile::StackId site = profile::kEmptyStack;
    uint64_t lead = 0;
    uint64_t samples = 0;
    uint64_t at_site = 0;
    uint64_t in_own_code = 0;  // this and the next two are parts of at_site
    uint64_t in_runtime = 0;
    uint64_t in_spin_helpers = 0;
    int64_t cpu_ns = 0;
    int64_t running_ns = 0;
    int64_t runnable_ns = 0;
  };

  void add_wall(const profile::Sample& sample, const profile::Labels& labels, const CallTree& tree,
                profile::StackId node, int64_t start_ns);
  void add_cpu(SpinSuspect& suspect, const profile::Sample& sample, profile::StackId node) const;
  bool is_spinning(const SpinSuspect& suspect, int64_t least_life_ns) const;

  void find_starvation(const profile::Recording& facts, const CallTree& tree,
                       std::vector<Finding>& found) const;
  void find_contention(const profile::Recording& facts, const CallTree& tree,
                       std::vector<Finding>& found) const;
  void find_spinning(const profile::Recording& facts, const CallTree& tree,
                     std::vector<Finding>& found) const;
  void find_gc_time(const profile::Recording& facts, std::vector<Finding>& found) const;
  void find_cpu_shortage(const profile::Recording& facts, std::vector<Finding>& found) const;

  ActivityClassifier classifier_;
  Timeline pool_threads_;
  Timeline blocked_pool_threads_;
  std::map<profile::FrameId, WaitSite> task_waits_;
  std::map<profile::FrameId, WaitSite> lock_waits_;
  std::map<uint64_t, SpinSuspect> suspects_;
  std::vector<SpinSuspect> ended_spinners_;
  std::optional<double> pool_queue_length_;
  int64_t running_ns_ = 0;
  int64_t runnable_ns_ = 0;
  uint64_t runnable_looks_ = 0;
  double idle_shares_ = 0;
  uint64_t idle_readings_ = 0;
  uint64_t gc_pauses_ = 0;
  int64_t gc_pause_ns_ = 0;
  int64_t longest_gc_pause_ns_ = 0;
};

}  // namespace hotprobe::analysis

// Answers "where did one thread stay for 4 s?".
#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>

#include "analysis/call_tree.h"
#include "profile/recording.h"

namespace hotprobe::analysis {

// A fragment: the run of frames, from the root, that a thread kept over at least two consecutive samples.
// One such stretch is a stay. Times are summed over threads.
struct HotStack {
  profile::StackId stack = profile::kEmptyStack;  // its leaf is the entry method
  uint32_t size = 0;                              // frames
  uint32_t threads = 0;
  uint64_t stays = 0;
  int64_t total_ns = 0;
  int64_t longest_ns = 0;
  int64_t running_ns = 0;
  int64_t runnable_ns = 0;
  int64_t own_ns = 0;  // the part of total_ns that no stay in a deeper fragment explains; gives the rank
  bool idle = false;   // a pool or service thread that waits for work

  // Waiting if it slept for half of the time, and else the more common of the other two.
  profile::ThreadState usual_state() const;
};

struct HotStackOptions {
  std::optional<profile::Event> event;  // wall or cpu; by default wall if there is any
  bool include_idle = false;
};

// Best first, with `stack` an id in the recording. A fragment that never outlasted a deeper one is left out.
std::vector<HotStack> hot_stacks(const profile::Recording& recording, FrameRules rules,
                                 const HotStackOptions& options = {});

// The same, chunk by chunk. Memory follows the distinct stacks and the living threads.
class HotStackFinder {
 public:
  explicit HotStackFinder(profile::Event event) : event_(event) {}

  // `nodes` is what tree.add(chunk) returned.
  void add(const profile::Recording& chunk, const CallTree& tree, std::span<const profile::StackId> nodes);

  // With `stack` a node of the tree.
  std::vector<HotStack> ranked(const CallTree& tree, bool include_idle) const;

 private:
  // Sums over a thread's samples, so that a stay is the difference of two readings.
  struct Clock {
    int64_t total_ns = 0;
    int64_t running_ns = 0;
    int64_t runnable_ns = 0;
    uint64_t samples = 0;
  };
  struct Stay {
    profile::StackId node = profile::kEmptyStack;
    Clock start;
    int64_t deeper_ns = 0;
    int64_t longest_deeper_ns = 0;
  };
  struct Follower {
    std::string request;  // no stay runs across two
    Clock clock;
    int64_t seen_until_ns = 0;
    std::vector<Stay> stays;  // the current stack, root first
    std::unordered_set<profile::StackId> counted_in;
  };
  struct Fragment {
    HotStack totals;
    bool outlasted_deeper = false;
  };
  using Fragments = std::unordered_map<profile::StackId, Fragment>;

  void follow(Follower& thread, const CallTree& tree, profile::StackId node, const profile::Sample& sample);
  static void leave(Follower& thread, size_t kept_frames, Fragments& fragments);

  profile::Event event_;
  std::unordered_map<uint64_t, Follower> threads_;
  Fragments fragments_;
};

}  // namespace hotprobe::analysis

#pragma once

#include <random>
#include <unordered_map>

#include "profile/builder.h"
#include "session/protocol.h"

namespace hotprobe::session {

// Puts a session's batches into a subscriber's builder, thinned to the subscriber's own rates.
class Replay {
 public:
  // Samples from before `start_ns` are left out.
  Replay(profile::RecordingBuilder& builder, int64_t start_ns, uint64_t seed)
      : builder_(builder), start_ns_(start_ns), next_look_ns_(start_ns), random_(seed) {}

  // Returns the part of the batch's cost that these rates account for.
  profile::Cost add(Batch batch, profile::Rates rates);
  void ignore_after(int64_t end_ns) { end_ns_ = end_ns; }

 private:
  using ThreadKey = profile::RecordingBuilder::ThreadKey;

  void add_threads(const profile::Recording& chunk);
  void add_cpu(const profile::Recording& chunk, int64_t period_ns);
  void add_wall(const profile::Recording& chunk, int64_t period_ns);
  void add_facts(const profile::Recording& chunk, double share);
  int64_t thinned_weight(int64_t weight_ns, int64_t period_ns);
  ThreadKey key_of(const profile::Recording& chunk, const profile::Sample& sample) const;
  std::vector<profile::FrameRef> stack_of(const profile::Recording& chunk,
                                          const profile::Sample& sample) const;

  profile::RecordingBuilder& builder_;
  int64_t start_ns_;
  int64_t end_ns_ = INT64_MAX;
  int64_t next_look_ns_;
  std::minstd_rand random_;
  std::unordered_map<uint64_t, ThreadKey> threads_;  // by the session's Thread::id
  std::vector<profile::FrameRef> frames_;            // of the batch
  // In cpu time: until the next sample that is kept, and from there to the end of its period.
  int64_t until_kept_ns_ = 0;
  int64_t rest_of_period_ns_ = 0;
};

}  // namespace hotprobe::session

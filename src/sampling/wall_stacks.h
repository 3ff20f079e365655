#pragma once

#include <functional>
#include <unordered_map>

#include "profile/builder.h"

namespace hotprobe::sampling {

using Frames = std::vector<profile::FrameRef>;

// Tells the builder where each thread is. Stacks are whole and root first, and calls come in order of time.
class WallStacks {
 public:
  using ThreadKey = profile::RecordingBuilder::ThreadKey;

  // Only the frames for which `is_shown` is true are kept.
  WallStacks(profile::RecordingBuilder& builder, std::function<bool(const profile::Frame&)> is_shown)
      : builder_(builder), is_shown_(std::move(is_shown)) {}

  void observe(ThreadKey thread, int64_t time_ns, Frames frames, profile::ThreadState state,
               profile::Tags tags = {});
  // It stays as it was last observed, but for these.
  void retag(ThreadKey thread, int64_t time_ns, profile::Tags tags);
  // For a thread whose stack was not copied. If it `has_run`, it gets that of its nearest cpu sample.
  void observe_state(ThreadKey thread, int64_t time_ns, profile::ThreadState state, bool has_run);
  void note_cpu_stack(ThreadKey thread, Frames frames);
  void forget(ThreadKey thread) { threads_.erase(thread); }

 private:
  struct Known {
    Frames wall_stack;
    profile::ThreadState state = profile::ThreadState::unknown;
    profile::Tags tags;
    Frames cpu_stack;
    std::optional<std::pair<int64_t, profile::ThreadState>> awaits_stack;
  };

  // Null once it has ended: a thread is sampled on its way out too.
  Known* find(ThreadKey thread);

  profile::RecordingBuilder& builder_;
  std::function<bool(const profile::Frame&)> is_shown_;
  std::unordered_map<ThreadKey, Known> threads_;
};

}  // namespace hotprobe::sampling

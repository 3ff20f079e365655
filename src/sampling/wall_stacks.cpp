#include "sampling/wall_stacks.h"

#include "profile/shared_names.h"

#include <utility>

namespace hotprobe::sampling {

WallStacks::Known* WallStacks::find(ThreadKey thread) {
  const profile::Thread* alive = builder_.find_thread(thread);
  return alive == nullptr || alive->ended ? nullptr : &threads_[thread];
}

void WallStacks::observe(ThreadKey thread, int64_t time_ns, Frames frames, profile::ThreadState state,
                         profile::Tags tags) {
  Known* known = find(thread);
  if (known == nullptr) return;
  std::erase_if(frames, [&](const profile::FrameRef& frame) { return !is_shown_(*frame); });
  if (frames.empty() || frames.back()->is_truncation_marker())
    frames.push_back(builder_.marker_frame(profile::kNativeCodeName));
  // It was on its way here, for all that we know.
  if (const auto awaited = std::exchange(known->awaits_stack, {}))
    builder_.observe_wall(thread, awaited->first, frames, awaited->second, tags);
  builder_.observe_wall(thread, time_ns, frames, state, tags);
  known->wall_stack = std::move(frames);
  known->state = state;
  known->tags = std::move(tags);
}

void WallStacks::retag(ThreadKey thread, int64_t time_ns, profile::Tags tags) {
  Known* known = find(thread);
  if (known == nullptr) return;
  known->tags = std::move(tags);
  builder_.observe_wall(thread, time_ns, known->wall_stack, known->state, known->tags);
}

void WallStacks::observe_state(ThreadKey thread, int64_t time_ns, profile::ThreadState state, bool has_run) {
  Known* known = find(thread);
  if (known == nullptr) return;
  if (!known->cpu_stack.empty() && (has_run || known->wall_stack.empty())) {
    observe(thread, time_ns, known->cpu_stack, state);
  } else if (!known->wall_stack.empty()) {
    builder_.observe_wall(thread, time_ns, known->wall_stack, known->state = state, known->tags);
  } else if (known->awaits_stack) {
    // A thread that keeps yielding its core can go long without a sample, and its time must not be lost.
    observe(thread, time_ns, {builder_.intern_frame({.function = "[unknown]"})}, state);
  } else {
    known->awaits_stack = {time_ns, state};
  }
}

void WallStacks::note_cpu_stack(ThreadKey thread, Frames frames) {
  Known* known = find(thread);
  if (known == nullptr) return;
  if (const auto awaited = std::exchange(known->awaits_stack, {}))
    observe(thread, awaited->first, frames, awaited->second);
  known->cpu_stack = std::move(frames);
}

}  // namespace hotprobe::sampling

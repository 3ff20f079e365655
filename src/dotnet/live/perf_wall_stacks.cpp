#include "dotnet/live/perf_wall_stacks.h"

namespace hotprobe::dotnet::live {

void PerfWallStacks::blocked(ThreadKey thread, int64_t time_ns, Frames stack) {
  Known& known = threads_[thread];
  // It was on its way here, for all that we know.
  if (const auto awaited = std::exchange(known.awaits_stack, {}))
    stacks_.observe(thread, awaited->first, stack, awaited->second);
  stacks_.observe(thread, time_ns, std::move(stack), profile::ThreadState::waiting);
  known.has_wall_stack = true;
}

void PerfWallStacks::not_blocked(ThreadKey thread, int64_t time_ns, profile::ThreadState state,
                                 bool has_run) {
  Known& known = threads_[thread];
  if (!known.last_sampled.empty() && (has_run || !known.has_wall_stack)) {
    stacks_.observe(thread, time_ns, known.last_sampled, state);
  } else if (known.has_wall_stack) {
    stacks_.observe(thread, time_ns, state);
  } else if (const auto awaited = std::exchange(known.awaits_stack, {})) {
    // A thread that keeps yielding its core can go long without a sample, and its time must not be lost.
    stacks_.observe(thread, awaited->first, {builder_.intern_frame({.function = "[unknown]"})},
                    awaited->second);
    stacks_.observe(thread, time_ns, state);
  } else {
    known.awaits_stack = {time_ns, state};
    return;
  }
  known.has_wall_stack = true;
}

void PerfWallStacks::sampled(ThreadKey thread, Frames stack) {
  // A thread is sampled on its way out too.
  if (const profile::Thread* alive = builder_.find_thread(thread); alive == nullptr || alive->ended) return;
  Known& known = threads_[thread];
  if (const auto awaited = std::exchange(known.awaits_stack, {})) {
    stacks_.observe(thread, awaited->first, stack, awaited->second);
    known.has_wall_stack = true;
  }
  known.last_sampled = std::move(stack);
}

void PerfWallStacks::forget(ThreadKey thread) {
  stacks_.forget(thread);
  threads_.erase(thread);
}

}  // namespace hotprobe::dotnet::live

#include "dotnet/clr/wall_stacks.h"

namespace hotprobe::dotnet::clr {

using profile::FrameKind;

bool is_managed(const profile::Frame& frame) {
  return frame.kind == FrameKind::managed || frame.kind == FrameKind::dynamic ||
         frame.kind == FrameKind::unknown;
}

WallStacks::WallStacks(profile::RecordingBuilder& builder, std::string aot_program)
    : builder_(builder),
      aot_program_(std::move(aot_program)),
      native_code_(builder.marker_frame(kNativeCodeName)) {}

void WallStacks::observe(ThreadKey thread, int64_t time_ns, Frames frames, profile::ThreadState state) {
  std::erase_if(frames, [&](unwind::FrameKey key) {
    const profile::Frame& frame = builder_.frame(key);
    const bool is_aot = !aot_program_.empty() && frame.module == aot_program_;
    return frame.kind == FrameKind::synthetic ? frame.function == kSpinWaitName
                                              : !is_managed(frame) && !is_aot;
  });
  if (frames.empty() || builder_.frame(frames.back()).is_truncation_marker()) frames.push_back(native_code_);
  builder_.observe_wall(thread, time_ns, frames, state);
  if (const profile::Thread* known = builder_.find_thread(thread); known != nullptr && !known->ended)
    last_stacks_[thread] = std::move(frames);
}

void WallStacks::observe(ThreadKey thread, int64_t time_ns, profile::ThreadState state) {
  if (const auto last = last_stacks_.find(thread); last != last_stacks_.end())
    builder_.observe_wall(thread, time_ns, last->second, state);
}

}  // namespace hotprobe::dotnet::clr

#pragma once

#include <unordered_map>

#include "unwind/stack_walker.h"

namespace hotprobe::dotnet::clr {

constexpr std::string_view kNativeCodeName = "[native code]";
// The leaf of a cpu sample that came at the CPU's instruction for spinning.
constexpr std::string_view kSpinWaitName = "[spin-wait]";

// Tells the builder of wall samples, for either engine. Their stacks have only managed frames: threads that
// wait in one place then look alike, and the leaf is the method that waits, not the C library.
class WallStacks {
 public:
  using ThreadKey = profile::RecordingBuilder::ThreadKey;
  using Frames = std::vector<unwind::FrameKey>;

  // The frames of `aot_program` count as managed, whatever their names.
  explicit WallStacks(profile::RecordingBuilder& builder, std::string aot_program = "");

  // `frames` is a whole stack, root first.
  void observe(ThreadKey thread, int64_t time_ns, Frames frames, profile::ThreadState state);
  // With the stack that it had.
  void observe(ThreadKey thread, int64_t time_ns, profile::ThreadState state);
  void forget(ThreadKey thread) { last_stacks_.erase(thread); }

 private:
  profile::RecordingBuilder& builder_;
  std::string aot_program_;
  unwind::FrameKey native_code_;
  std::unordered_map<ThreadKey, Frames> last_stacks_;
};

// Of a method, whether or not its name is known.
bool is_managed(const profile::Frame& frame);

}  // namespace hotprobe::dotnet::clr

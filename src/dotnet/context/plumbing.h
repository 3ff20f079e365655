// The frames by which the pool and the state machines get to an async method, and which its source lacks.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "sampling/wall_stacks.h"
#include "unwind/stack_walker.h"

namespace hotprobe::dotnet::context {

using sampling::Frames;

// Where a stack's work was taken up, so that the frames before are not its callers.
struct Entry {
  enum class Kind : uint8_t {
    box,           // a state machine goes on after an await
    continuation,  // the same for a method that the runtime runs by itself
    task,          // a delegate, as of Task.Run
    request,       // Kestrel's loop
  };
  Kind kind = Kind::box;
  size_t frame = 0;   // the first of the work
  size_t runner = 0;  // the frame that has its task
};

class Plumbing {
 public:
  Plumbing(profile::RecordingBuilder& builder, int runtime_major)
      : pool_(builder.marker_frame(profile::kThreadPoolName)), has_thunks_(runtime_major >= 11) {}

  // The innermost first. Stacks are root first.
  std::vector<Entry> find_entries(const Frames& frames);
  // With `awaiters`, the innermost first, as the callers of the entry. `places` may lack the last frames.
  Frames fold(const Frames& frames, std::span<const unwind::Place> places, std::optional<Entry> entry,
              const Frames& awaiters);

 private:
  enum class Role : uint8_t { other, pool, resumer, dispatcher, task_runner, starter, glue, state_machine };

  static Role classify(const profile::Frame& frame);
  Role role_of(const profile::FrameRef& frame);
  bool is_plumbing(const profile::FrameRef& frame) {
    return role_of(frame) != Role::other && role_of(frame) != Role::state_machine;
  }
  // The first frame of work after that one; frames.size() if none follows.
  size_t skip_plumbing(const Frames& frames, size_t from);
  void add_work(Frames& folded, const Frames& frames, std::span<const unwind::Place> places, size_t first,
                size_t end);

  profile::FrameRef pool_;
  bool has_thunks_;
  std::unordered_map<profile::FrameRef, Role> roles_;
};

}  // namespace hotprobe::dotnet::context

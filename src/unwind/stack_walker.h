#pragma once

#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "arch/snapshot.h"
#include "profile/builder.h"
#include "unwind/address_space.h"
#include "unwind/jit_code.h"

namespace hotprobe::unwind {

using arch::Snapshot;

constexpr size_t kMaxFrames = 1024;

// Where a frame is. What is not known is 0.
struct Place {
  uint64_t sp = 0;
  uint64_t ip = 0;
  uint64_t function = 0;  // where its code starts
};

struct Walk {
  // Root first. A stack that is deeper than kMaxFrames, or cannot be followed to its root, starts with
  // [truncated].
  std::vector<profile::FrameRef> frames;
  uint64_t managed_ip = 0;    // where the innermost managed method is
  std::vector<Place> places;  // of the frames that the walker found
};

// Turns snapshots into named stacks: native frames by .eh_frame, managed ones by frame pointers.
class StackWalker {
 public:
  StackWalker(const target::Process& process, profile::RecordingBuilder& builder, JitCode& jit_code);

  // Nothing, if an address is pending; all such addresses have then been asked for.
  std::optional<Walk> walk(const Snapshot& snapshot);

 private:
  struct Step {
    profile::FrameRef frame;
    std::optional<Registers> caller;
    bool is_root = false;
    bool is_managed = false;
    bool caller_interrupted = false;
    bool caller_hidden = false;  // its registers are right, but for the instruction pointer
    uint64_t function = 0;
  };
  struct Trail {
    std::vector<profile::FrameRef> frames;  // leaf first
    std::vector<Place> places;
    uint64_t managed_ip = 0;
    bool is_whole = false;  // it has reached the root

    int credibility() const;
  };
  void follow(Trail& trail, Registers registers, bool interrupted, const Snapshot& snapshot);
  bool doubts_frame_pointer(const Trail& trail, const Snapshot& snapshot);
  void search_from_leaf(Trail& trail, const Snapshot& snapshot);
  void search(Trail& trail, const Registers& registers, const Snapshot& snapshot);
  uint64_t least_frame_bytes(uint64_t ip, int64_t time_ns);
  std::optional<uint64_t> managed_frame_bytes(uint64_t return_address, int64_t time_ns);
  std::optional<Registers> guess_caller_at(uint64_t slot, bool may_lack_record, const Snapshot& snapshot);
  Step step(const Registers& registers, bool interrupted, const Snapshot& snapshot);
  Step step_managed(const profile::FrameRef& frame, const JitSite& site, const Registers& registers,
                    bool interrupted, const Snapshot& snapshot);
  std::optional<Registers> step_if_frameless(const Registers& registers, const Snapshot& snapshot);
  Step step_hidden(const Registers& registers, const Snapshot& snapshot);
  Step step_native(const NativeSite& site, const Registers& registers, bool interrupted,
                   const Snapshot& snapshot);
  std::optional<Registers> step_without_rules(const Registers& registers, bool interrupted,
                                              const Snapshot& snapshot);
  profile::FrameRef label(uint64_t address, JitSite::Kind kind);
  bool is_code(uint64_t address, int64_t time_ns);

  profile::RecordingBuilder& builder_;
  JitCode& jit_code_;
  AddressSpace address_space_;
  profile::FrameRef truncated_;
  std::unordered_set<uint64_t> made_up_returns_;  // of on-stack replacements
  bool pending_ = false;
  int guesses_left_ = 0;  // in this walk, since a guess can lead to another search
};

}  // namespace hotprobe::unwind

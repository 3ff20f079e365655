// Addresses to frames, as of a time.
#pragma once

#include "dotnet/events/survey.h"

namespace hotprobe::dotnet::events {

class StackNamer {
 public:
  // The time for which names hold.
  struct Validity {
    int64_t from_ns = kSinceEver;
    int64_t to_ns = kForEver;
    bool holds_at(int64_t time_ns) const { return from_ns <= time_ns && time_ns <= to_ns; }
  };

  // `survey` may be null.
  StackNamer(profile::RecordingBuilder& builder, const CodeMap& code, const Survey* survey)
      : builder_(builder), code_(code), survey_(survey) {}

  Validity name(uint32_t process, std::span<const uint64_t> leaf_first, int64_t time_ns,
                std::vector<profile::FrameRef>& root_first);
  // For an instruction that faulted. Every other address of a stack lies just after a call.
  profile::FrameRef name_fault(uint32_t process, uint64_t address, int64_t time_ns) {
    return look_up(process, address + 1, time_ns).frame;
  }

  // For when the code table has learnt more.
  void forget() { recent_.clear(); }

 private:
  struct Named {
    uint64_t address = 0;
    uint32_t process = 0;
    profile::FrameRef frame;
    Validity validity{.from_ns = kForEver, .to_ns = kSinceEver};
  };

  Named look_up(uint32_t process, uint64_t address, int64_t time_ns);

  profile::RecordingBuilder& builder_;
  const CodeMap& code_;
  const Survey* survey_;
  std::vector<Named> recent_;  // by a hash of the address
  profile::FrameRef unknown_;
};

}  // namespace hotprobe::dotnet::events

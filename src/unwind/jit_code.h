// All that the unwinder knows of a runtime.
#pragma once

#include "arch/jit_frame.h"
#include "profile/builder.h"
#include "target/procfs.h"

namespace hotprobe::unwind {

using arch::Prologue;

// What a runtime knows about one address outside of ELF files.
struct JitSite {
  enum class Kind : uint8_t {
    method,
    not_a_method,  // a stub, or no code at all
    pending,       // it has been asked for: walk the sample again later
    unknown,       // nothing will ever tell
  };
  Kind kind = Kind::unknown;
  profile::FrameRef frame;
  uint64_t method_start = 0;
  Prologue prologue;  // may stay unknown; the method is then taken to have a frame
};

// By itself, it stands for a runtime that tells nothing about its code.
class JitCode {
 public:
  virtual ~JitCode() = default;
  // As things were at `time_ns`: unloaded code can leave its address to other code.
  virtual JitSite find(uint64_t /*address*/, int64_t /*time_ns*/) { return {}; }
  // For unknown code: the start and prologue of its function, if they can be had without its name.
  virtual JitSite outline(uint64_t /*address*/) { return {}; }
  // Whether the mapped file holds the runtime's own code, and so is not to be read as ELF.
  virtual bool owns(const target::Mapping& /*mapping*/) const { return false; }
  // A frame for code without a name, if its mapping says more than "JIT code" or "stub".
  virtual std::optional<profile::Frame> unnamed_frame(const target::Mapping& /*mapping*/,
                                                      JitSite::Kind /*kind*/) const {
    return std::nullopt;
  }
};

}  // namespace hotprobe::unwind

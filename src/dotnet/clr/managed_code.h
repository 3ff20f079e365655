#pragma once

#include "unwind/jit_code.h"

namespace hotprobe::dotnet::clr {

// The files in which CoreCLR has managed code: assemblies, and the JIT's double-mapped memory.
class ManagedCode : public unwind::JitCode {
 public:
  bool owns(const target::Mapping& mapping) const final;
  std::optional<profile::Frame> unnamed_frame(const target::Mapping& mapping,
                                              unwind::JitSite::Kind kind) const final;
};

}  // namespace hotprobe::dotnet::clr

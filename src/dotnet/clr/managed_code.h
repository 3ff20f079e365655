#pragma once

#include "dotnet/code/code_map.h"
#include "sampling/wall_stacks.h"
#include "unwind/jit_code.h"

namespace hotprobe::dotnet::clr {

// The leaf of a cpu sample that came at the CPU's instruction for spinning.
constexpr std::string_view kSpinWaitName = "[spin-wait]";

// Of a method, whether or not its name is known.
bool is_managed(const profile::Frame& frame);

// Wall stacks have only managed frames: threads that wait in one place then look alike, and the leaf is the
// method that waits, not the C library. The frames of `aot_program` count as managed, whatever their names.
sampling::WallStacks managed_wall_stacks(profile::RecordingBuilder& builder, std::string aot_program = "");

// What the unwinder needs of an address in that code.
unwind::JitSite site_in(const CodeMap& map, const Code& code, uint64_t address,
                        profile::RecordingBuilder& builder);

// The files in which CoreCLR has managed code: assemblies, and the JIT's double-mapped memory.
class ManagedCode : public unwind::JitCode {
 public:
  bool owns(const target::Mapping& mapping) const final;
  std::optional<profile::Frame> unnamed_frame(const target::Mapping& mapping,
                                              unwind::JitSite::Kind kind) const final;
};

}  // namespace hotprobe::dotnet::clr

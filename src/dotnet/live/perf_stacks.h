#pragma once

#include "dotnet/live/perf_code.h"
#include "dotnet/runtime/detect.h"
#include "perf/kernel_symbols.h"
#include "perf/record.h"
#include "target/scheduling.h"

namespace hotprobe::dotnet::live {

// Turns perf samples into named stacks: user code through the unwinder, and the kernel's frames on top.
class PerfStacks {
 public:
  PerfStacks(const target::Process& process, const dotnet::runtime::Runtime& runtime, PerfCode& code,
             profile::RecordingBuilder& builder);

  unwind::Walk stack_of(const perf::Record& sample, int64_t time_ns);
  unwind::Walk stack_of_blocked(const target::Position& position, std::string_view stack, int64_t time_ns);
  const std::string& aot_program() const { return aot_program_; }

  // Reads the libraries that a sample runs through, which is possible only while the process lives.
  void load_libraries(const perf::Record& sample, int64_t time_ns) { walk(sample, time_ns); }

 private:
  unwind::Walk walk(const perf::Record& sample, int64_t time_ns);
  profile::FrameRef kernel_frame(uint64_t address);
  profile::FrameRef as_managed(const profile::FrameRef& key);
  void name_aot_frames(std::vector<profile::FrameRef>& frames);

  profile::RecordingBuilder& builder_;
  PerfCode& code_;
  unwind::StackWalker walker_;
  bool locks_natively_;
  std::string aot_program_;  // empty unless it is NativeAOT
  std::unordered_map<profile::FrameRef, profile::FrameRef> managed_frames_;
  std::optional<perf::KernelSymbols> kernel_symbols_;
  std::unordered_map<uint64_t, profile::FrameRef> kernel_frames_;
};

}  // namespace hotprobe::dotnet::live

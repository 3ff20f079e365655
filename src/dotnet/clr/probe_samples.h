#pragma once

#include "dotnet/clr/native_tails.h"
#include "dotnet/clr/probe_code.h"
#include "dotnet/context/sample_context.h"
#include "sampling/pipeline.h"
#include "unwind/stack_walker.h"

namespace hotprobe::dotnet::clr {

// Unwinds and names the probe's samples. It must outlive them.
class ProbeSamples {
 public:
  ProbeSamples(const target::Process& process, profile::RecordingBuilder& builder, ProbeCode& code,
               context::SampleContext& context)
      : builder_(builder), code_(code), context_(context), walker_(process, builder, code), tails_(builder) {}

  std::unique_ptr<sampling::RawSample> wrap(SampleRecord record, sampling::ThreadKey thread);

 private:
  class Sample;

  std::optional<unwind::Walk> walk(const SampleRecord& record);

  profile::RecordingBuilder& builder_;
  ProbeCode& code_;
  context::SampleContext& context_;
  unwind::StackWalker walker_;
  NativeTails tails_;
};

}  // namespace hotprobe::dotnet::clr

#pragma once

#include <memory>

#include "dotnet/runtime/detect.h"
#include "profile/builder.h"
#include "profile/source.h"

namespace hotprobe::dotnet::clr {

struct SamplerTarget {
  const target::Process& process;
  const runtime::Runtime& runtime;
  std::span<const target::Mapping> maps;
  double cpu_limit;
  bool needs_signal;  // cpu samples always do
};

// The probe engine: attaches, and returns once the probe is sampling.
Result<std::unique_ptr<profile::Source>> start_sampler(const SamplerTarget& target, profile::Rates rates,
                                                       profile::RecordingBuilder& builder);

}  // namespace hotprobe::dotnet::clr

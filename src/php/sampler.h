// The memory engine: samples PHP from outside, with nothing in the target and without pausing it.
#pragma once

#include <memory>

#include "php/family.h"
#include "profile/builder.h"
#include "runtime/options.h"

namespace hotprobe::php {

constexpr std::string_view kEngineName = "memory";
constexpr std::string_view kBetweenScriptsName = "[request start or end]";
constexpr std::string_view kChangingName = "[changing]";

// Samples the process and its family. With Reach::descendants the process itself need not run PHP, and
// `runtime` is the first that it started. All arguments must outlive the source.
Result<std::unique_ptr<profile::Source>> start_sampler(const target::Process& process, const Runtime& runtime,
                                                       Reach reach, const runtime::Options& options,
                                                       profile::RecordingBuilder& builder);

}  // namespace hotprobe::php

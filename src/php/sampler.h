// The memory engine: samples PHP from outside, with nothing in the target and without pausing it.
#pragma once

#include <memory>

#include "php/detect.h"
#include "profile/builder.h"
#include "profile/source.h"

namespace hotprobe::php {

constexpr std::string_view kEngineName = "memory";
constexpr std::string_view kIdleName = "[idle]";
constexpr std::string_view kBetweenScriptsName = "[request start or end]";
constexpr std::string_view kChangingName = "[changing]";

// Samples the process, or if it is a master all its workers. All arguments must outlive the source.
Result<std::unique_ptr<profile::Source>> start_sampler(const target::Process& process, const Runtime& runtime,
                                                       profile::Rates rates,
                                                       profile::RecordingBuilder& builder);

}  // namespace hotprobe::php

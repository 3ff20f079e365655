// Picks the engine for a subject and starts it.
#pragma once

#include <memory>

#include "capture/subject.h"
#include "profile/builder.h"
#include "profile/source.h"
#include "target/cgroup.h"

namespace hotprobe::capture {

enum class Engine { automatic, probe, perf };

// Sets the engine and the events of the builder's chunk, and notes why if that is not the probe.
Result<std::unique_ptr<profile::Source>> start_engine(const Subject& subject, const target::Cgroup& cgroup,
                                                      Engine engine, profile::Rates rates, bool whole_paths,
                                                      profile::RecordingBuilder& builder);

// Either engine needs a few megabytes inside the target. Fails if that could get it killed.
Result<> check_memory(const Subject& subject, const target::Cgroup& cgroup);

// Whether the perf engine could do what the probe could not.
bool perf_may_help(const Error& probe_error);

}  // namespace hotprobe::capture

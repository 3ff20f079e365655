// The perf engine: the kernel samples the target, and EventPipe names its managed code.
#pragma once

#include <memory>

#include "capture/subject.h"
#include "profile/builder.h"
#include "profile/source.h"

namespace hotprobe::capture {

// Returns once it is sampling. Wall time that we have no right to is taken off the builder's events, with a
// note. `refusal` is why the probe is not used. `subject` must outlive the source.
Result<std::unique_ptr<profile::Source>> start_perf_source(const Subject& subject, profile::Rates rates, ErrorKind refusal,
                                                           profile::RecordingBuilder& builder);

}  // namespace hotprobe::capture

// What the heap says of a web application as a whole.
#pragma once

#include "dotnet/objects/clr.h"

namespace hotprobe::dotnet::context {

struct Application {
  std::vector<std::string> routes;
  // Whether a tool has given DiagnosticSource a filter; none if the heap is too large to tell in time.
  std::optional<bool> is_filter_taken;
};

// Routes are made early, and so lie at the start of a large heap. It knows nothing if the heap cannot be
// read.
Application survey_application(objects::Clr& clr, const target::Process& process, int64_t timeout_ns);
Application survey_application(const target::Process& process, const runtime::Runtime& runtime,
                               int64_t timeout_ns);

// Before sampling begins.
constexpr int64_t kPatientSurveyNs = 10 * kSecond;
// Well within the probe's lease.
constexpr int64_t kUsualSurveyNs = 2 * kSecond;
// While samples keep coming.
constexpr int64_t kBriefSurveyNs = 150 * kMillisecond;

}  // namespace hotprobe::dotnet::context

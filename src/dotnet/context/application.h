// What the heap says of a web application as a whole.
#pragma once

#include "dotnet/runtime/detect.h"
#include "profile/routes.h"

namespace hotprobe::dotnet::context {

struct Application {
  profile::Routes routes;
  // Whether a tool has given DiagnosticSource a filter; none if the heap is too large to tell in time.
  std::optional<bool> is_filter_taken;
};

Result<Application> survey_application(const target::Process& process, const runtime::Runtime& runtime);

}  // namespace hotprobe::dotnet::context

#include "dotnet/context/application.h"

#include "dotnet/context/framework.h"
#include "dotnet/context/requests.h"
#include "dotnet/objects/heap_scan.h"

namespace hotprobe::dotnet::context {

Result<Application> survey_application(const target::Process& process, const runtime::Runtime& runtime) {
  constexpr std::string_view kEventSource = "System.Diagnostics.DiagnosticSourceEventSource";
  constexpr int64_t kSurveyTimeoutNs = 2 * kSecond;
  HP_TRY(const auto clr, objects::Clr::open(process, runtime));
  const Deadline deadline = Deadline::after(kSurveyTimeoutNs);
  const auto is_wanted = [&](const objects::Type& type) {
    return type.name == kRouteEndpoint || type.name == kEventSource;
  };
  HP_TRY(const objects::HeapScan scan,
         objects::scan_heap(*clr, process, is_wanted, [&] { return deadline.passed(); }));

  Application application;
  if (scan.is_complete) application.is_filter_taken = false;
  for (const uint64_t address : scan.addresses) {
    const objects::Object object = clr->object_at(address);
    if (const std::string route = route_of(object); !route.empty()) application.routes.add(route);
    if (object.is(kEventSource) &&
        (object["_specs"] || object["_activitySourceSpecs"] || object["_listener"]))
      application.is_filter_taken = true;
  }
  return application;
}

}  // namespace hotprobe::dotnet::context

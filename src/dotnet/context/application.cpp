#include "dotnet/context/application.h"

#include <algorithm>

#include "dotnet/context/framework.h"
#include "dotnet/context/requests.h"
#include "dotnet/objects/heap_scan.h"

namespace hotprobe::dotnet::context {

Application survey_application(objects::Clr& clr, const target::Process& process, int64_t timeout_ns) {
  constexpr std::string_view kEventSource = "System.Diagnostics.DiagnosticSourceEventSource";
  // The routes lie in about that much. Only a slow machine needs more than the usual time for it.
  constexpr size_t kLeastBlocks = (256 << 20) / objects::kScanBlockBytes;
  const Deadline deadline = Deadline::after(std::min(timeout_ns, kUsualSurveyNs));
  const Deadline latest = Deadline::after(timeout_ns);
  size_t blocks = 0;
  const auto is_wanted = [&](const objects::Type& type) {
    return type.name == kRouteEndpoint || type.name == kEventSource;
  };
  const objects::HeapScan scan = objects::scan_heap(clr, process, is_wanted, [&] {
                                   return (++blocks < kLeastBlocks ? latest : deadline).passed();
                                 }).value_or(objects::HeapScan{.is_complete = false});

  Application application;
  if (scan.is_complete) application.is_filter_taken = false;
  for (const uint64_t address : scan.addresses) {
    const objects::Object object = clr.object_at(address);
    if (const std::string route = route_of(object); !route.empty()) application.routes.push_back(route);
    // From .NET 9 it keeps its last filter when that is switched off.
    if (object.is(kEventSource) && object.value<uint8_t>("m_eventSourceEnabled") != 0 &&
        (object["_specs"] || object["_activitySourceSpecs"] || object["_listener"]))
      application.is_filter_taken = true;
  }
  return application;
}

Application survey_application(const target::Process& process, const runtime::Runtime& runtime,
                               int64_t timeout_ns) {
  const auto clr = objects::Clr::open(process, runtime);
  return clr ? survey_application(**clr, process, timeout_ns) : Application();
}

}  // namespace hotprobe::dotnet::context

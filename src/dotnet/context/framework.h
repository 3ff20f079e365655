// The types of .NET and ASP.NET Core that tell what a thread works for.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotprobe::dotnet::context {

constexpr std::string_view kTask = "System.Threading.Tasks.Task";
constexpr std::string_view kDelegate = "System.Delegate";
constexpr std::string_view kList = "System.Collections.Generic.List`1";
// From .NET 11, the runtime can run async methods by itself. One task then has a list of continuations.
constexpr std::string_view kRuntimeAsyncTask =
    "System.Runtime.CompilerServices.AsyncHelpers+RuntimeAsyncTask`1";
constexpr std::string_view kContinuation = "System.Runtime.CompilerServices.Continuation";
constexpr std::string_view kActivity = "System.Diagnostics.Activity";
constexpr std::string_view kEventActivity = "System.Diagnostics.Tracing.ActivityTracker+ActivityInfo";
constexpr std::string_view kLocalValues = "System.Threading.AsyncLocalValueMap+";
constexpr std::string_view kHttpProtocol =
    "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Http.HttpProtocol";
constexpr std::string_view kRouteEndpoint = "Microsoft.AspNetCore.Routing.RouteEndpoint";
constexpr std::string_view kRequestScope =
    "Microsoft.AspNetCore.Hosting.HostingApplicationDiagnostics+Log+HostingLogScope";

// The compiler's fields of a state machine.
constexpr std::string_view kStateField = "<>1__state";
constexpr std::string_view kThisField = "<>4__this";
constexpr std::string_view kPromiseField = "<>v__promiseOfValueOrEnd";
constexpr int32_t kRunningState = -1;

// In Task.m_stateFlags.
constexpr uint32_t kTaskCompleted = 0x1600000;
constexpr uint32_t kTaskDelegateInvoked = 0x20000;

// The loop in which Kestrel serves the requests of one connection or stream. `name` is a raw one, of the
// method or of its state machine.
inline bool is_request_loop(std::string_view name) {
  if (!name.starts_with(kHttpProtocol)) return false;
  name.remove_prefix(kHttpProtocol.size());
  return name.starts_with("+<ProcessRequests>") || name.starts_with(".ProcessRequests[");
}

}  // namespace hotprobe::dotnet::context

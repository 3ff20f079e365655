// CoreCLR and NativeAOT, in a process of this machine.
#pragma once

#include "dotnet/ipc/endpoint.h"
#include "dotnet/runtime/detect.h"
#include "runtime/subject.h"

namespace hotprobe::dotnet::live {

// Here `runtime::` alone means dotnet/runtime.
using hotprobe::runtime::Context;
using hotprobe::runtime::EventSource;
using hotprobe::runtime::Subject;

constexpr std::string_view kProbeEngine = "probe";
constexpr std::string_view kPerfEngine = "perf";

extern const hotprobe::runtime::Driver kDriver;

std::unique_ptr<hotprobe::runtime::Instance> make_instance(runtime::Runtime found);

// For the commands that only .NET has. Null if the subject runs something else.
const runtime::Runtime* runtime_of(const Subject& subject);

// A .NET subject that waits at a diagnostic port. The port must outlive the capture.
class SuspendedAtPort : public hotprobe::runtime::SuspendedRuntime {
 public:
  explicit SuspendedAtPort(ipc::Endpoint& port) : port_(port) {}
  Result<std::unique_ptr<EventSource>> open_events(const Context& context) const override;
  Result<> resume() const override;

 private:
  ipc::Endpoint& port_;
};

}  // namespace hotprobe::dotnet::live

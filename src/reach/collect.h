// Saves a runtime's EventPipe stream. It writes the file itself, and so does not reach into a cluster.
#pragma once

#include "base/run_length.h"
#include "dotnet/eventpipe/sampler_guard.h"
#include "dotnet/events/stopping_event.h"
#include "dotnet/providers/providers.h"
#include "reach/target.h"

namespace hotprobe::reach {

struct CollectRequest {
  dotnet::providers::ProviderFlags providers;
  RunLength length;
  std::string path;
  std::string converted_path;  // may be empty
  int buffer_mb = 0;
  bool rundown = true;
  bool force = false;
  bool blocks = false;
  dotnet::events::StoppingFlags stopping;
};

struct Collected {
  struct Provider {
    dotnet::ipc::Provider asked;
    uint64_t events = 0;
  };
  uint64_t bytes = 0;
  uint64_t events = 0;
  uint64_t lost = 0;
  bool partial = false;
  bool has_rundown = false;
  uint32_t buffer_mb = 0;
  dotnet::eventpipe::Pauses pauses;
  std::vector<Provider> providers;
};

// `report` is called once the trace is whole, and before it is converted.
Result<> collect(const Target& target, const CollectRequest& asked,
                 const std::function<Result<>(const Collected&)>& report);

}  // namespace hotprobe::reach

// `record` and `top`. They cut their chunks when they want to, so they pull them and have no listener.
#pragma once

#include "capture/capture.h"
#include "reach/target.h"

namespace hotprobe::reach {

struct SampleRequest {
  runtime::Options options;
  bool names_events = false;  // else they are the default
  bool may_pause = true;      // else a process that only its runtime's sampler can reach gives only events
};

class Sampling : public profile::ChunkSource {
 public:
  virtual std::string description() = 0;
  // After stop(). Fails if the target, or one of several, could not be sampled or left as it was.
  virtual Result<> verdict() = 0;

  // Both are null unless it is a process of this machine that an engine samples.
  virtual capture::Capture* capture() { return nullptr; }
  const runtime::Subject* subject() { return capture() != nullptr ? &capture()->subject() : nullptr; }
};

// Returns once samples are being taken.
Result<std::unique_ptr<Sampling>> start_sampling(const Target& target, const SampleRequest& request);

}  // namespace hotprobe::reach

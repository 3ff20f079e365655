// `record` and `top`. They cut their chunks when they want to, so they pull them and have no listener.
#pragma once

#include "profile/chunk_source.h"
#include "reach/target.h"
#include "runtime/options.h"

namespace hotprobe::reach {

struct SampleRequest {
  runtime::Options options;
  bool names_events = false;  // else they are the default
};

class Sampling : public profile::ChunkSource {
 public:
  virtual std::string description() = 0;
  // After stop(). Fails if the target, or one of several, could not be sampled or left as it was.
  virtual Result<> verdict() = 0;
};

// Returns once samples are being taken.
Result<std::unique_ptr<Sampling>> start_sampling(const Target& target, const SampleRequest& request);

}  // namespace hotprobe::reach

// `record` and `top`. They cut their chunks when they want to, so they pull them and have no listener.
#pragma once

#include "profile/chunk_source.h"
#include "reach/target.h"
#include "runtime/subject.h"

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

  // These are for a process of this machine that an engine samples. For any other, the first is null and the
  // rest do nothing.
  virtual const runtime::Subject* subject() const { return nullptr; }
  virtual Result<> add_events(runtime::Events /*events*/) { return {}; }
  virtual void set_rates(profile::Rates /*rates*/) {}
};

// Returns once samples are being taken.
Result<std::unique_ptr<Sampling>> start_sampling(const Target& target, const SampleRequest& request);

}  // namespace hotprobe::reach

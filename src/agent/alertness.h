#pragma once

#include "agent/config.h"
#include "capture/capture.h"
#include "profile/merger.h"
#include "watch/triggers.h"

namespace hotprobe::agent {

// Tries a worker's rules on short chunks, and joins those into uploads of the usual length. For a while after
// a rule has fired, the capture's rates are raised.
class Alertness {
 public:
  Alertness(std::vector<watch::Rule> rules, analysis::FrameRules frame_rules, const Sampling& sampling,
            profile::Rates usual)
      : triggers_(std::move(rules), frame_rules, sampling.cooldown_ns), sampling_(sampling), usual_(usual) {}

  struct Outcome {
    std::vector<watch::Firing> firings;
    std::optional<profile::Recording> upload;
  };
  // Without a `capture` it is the last chunk.
  Outcome add(profile::Recording chunk, capture::Capture* capture);

 private:
  watch::Triggers triggers_;
  Sampling sampling_;
  profile::Rates usual_;
  profile::Merger waiting_;
  std::optional<int64_t> raised_until_ns_;
};

}  // namespace hotprobe::agent

#pragma once

#include "agent/config.h"
#include "profile/merger.h"
#include "watch/lookout.h"

namespace hotprobe::agent {

// Tries a worker's rules on short chunks, and joins those into uploads of the usual length. For a while after
// a rule has fired, the capture's rates are raised.
class Alertness {
 public:
  Alertness(watch::Triggers triggers, analysis::FrameRules frame_rules, const Sampling& sampling,
            capture::Capture& capture)
      : lookout_(std::move(triggers), frame_rules, &capture, liberties_of(sampling)), sampling_(sampling) {}

  // Call it often.
  void tend() { lookout_.tend(); }

  struct Outcome {
    std::vector<watch::Firing> firings;
    std::optional<profile::Recording> upload;
  };
  Outcome add(profile::Recording chunk, bool goes_on);

 private:
  // Each window would begin with a search, and other servers would take page faults for allocations.
  static watch::Lookout::Liberties liberties_of(const Sampling& sampling) {
    return {.quiet_searches = sampling.window_ns == 0, .alert_searches = false, .page_faults = false};
  }

  watch::Lookout lookout_;
  Sampling sampling_;
  profile::Merger waiting_;
  std::optional<int64_t> raised_until_ns_;
};

}  // namespace hotprobe::agent

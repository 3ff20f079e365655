// `watch`: keeps the last seconds of a target here, and saves them when a rule fires.
#pragma once

#include "base/run_length.h"
#include "reach/sampling.h"
#include "watch/event_folder.h"
#include "watch/rule.h"

namespace hotprobe::reach {

// Until a rule fires.
constexpr profile::Rates kWatchRates{.cpu_hz = 19, .wall_hz = 2};

struct WatchRequest {
  SampleRequest sample;
  std::vector<watch::Rule> rules;
  int64_t before_ns = 0;
  int64_t after_ns = 0;
  int64_t cooldown_ns = 0;
  RunLength length;
  std::string folder;
  watch::EventFolder::Limits limits;
  std::vector<std::string> target_words;  // as a command line names it
  bool json = false;
};

// Goes on through restarts of the target, until its time is over or it is told to stop.
Result<> record_in_flight(const Target& target, const WatchRequest& request);

}  // namespace hotprobe::reach

// `watch`: follows a target through its restarts, and saves the events of its flights.
#pragma once

#include "base/run_length.h"
#include "reach/flight.h"
#include "watch/event_folder.h"

namespace hotprobe::reach {

// Until a rule fires.
constexpr profile::Rates kWatchRates{.cpu_hz = 19, .wall_hz = 2};

struct WatchRequest {
  FlightRequest flight;
  RunLength length;
  std::string folder;
  watch::EventFolder::Limits limits;
  // As a command line names the target, or one of its pods.
  std::function<std::vector<std::string>(const std::string& pod)> target_words;
  bool json = false;
};

// Goes on through restarts of the target, until its time is over or it is told to stop.
Result<> record_in_flight(const Target& target, const WatchRequest& request);

}  // namespace hotprobe::reach

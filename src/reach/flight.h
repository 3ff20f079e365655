// One attach of `watch`, where the process is. It keeps the last seconds, and gives them out when a rule
// fires.
#pragma once

#include <variant>

#include "reach/sampling.h"
#include "watch/triggers.h"

namespace hotprobe::reach {

struct FlightRequest {
  static constexpr std::string_view kName = "watch";
  // It begins an event, unless one is going on. The chunks and the dump of that event follow.
  struct Fired {
    std::vector<watch::Firing> firings;
  };
  struct Dumped {
    std::string text;
  };
  struct EventOver {
    pid_t running_pid = 0;
  };
  // The last answer.
  struct Landed {
    profile::EndReason reason{};
    bool has_ended = false;  // the process itself
  };
  using Answer = std::variant<Reached, Fired, profile::Recording, Dumped, EventOver, Landed>;

  SampleRequest sample;
  std::vector<watch::Rule> rules;
  int64_t before_ns = 0;
  int64_t after_ns = 0;
  int64_t cooldown_ns = 0;
  watch::LastFirings fired_ns;
};

// Until the process has ended, or the listener wants no more. The sampling is then stopped.
Result<> fly(Sampling& sampling, const FlightRequest& request, const Listener<FlightRequest>& answer);
Result<> serve(const Target& target, const FlightRequest& request, const Listener<FlightRequest>& answer);

}  // namespace hotprobe::reach

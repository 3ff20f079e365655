#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::profile {

// 0 means that the event is off.
struct Rates {
  double cpu_hz = 0;
  double wall_hz = 0;
  bool operator==(const Rates&) const = default;

  // Such as an agent's, which has dozens of targets. An engine then wakes up less often, and takes less
  // memory.
  bool are_low() const { return cpu_hz <= 25 && wall_hz <= 2; }
};

// CPU time that sampling has taken from the target, by what would lessen it.
struct Cost {
  int64_t cpu_sampling_ns = 0;
  int64_t wall_sampling_ns = 0;
  int64_t naming_ns = 0;  // falls by itself as the hot code gets known
  Cost& operator+=(const Cost& more) {
    cpu_sampling_ns += more.cpu_sampling_ns;
    wall_sampling_ns += more.wall_sampling_ns;
    naming_ns += more.naming_ns;
    return *this;
  }
  int64_t total_ns() const { return cpu_sampling_ns + wall_sampling_ns + naming_ns; }
};

// An engine that is sampling a target into a RecordingBuilder, which outlives it. Destroying it without
// stop() still lets the target go.
class Source {
 public:
  virtual ~Source() = default;

  // Moves what has been sampled into the builder, and returns how soon to call it again. It does not wait.
  virtual int64_t poll() = 0;

  // Poll it at once when this becomes readable; -1 if there is nothing to wait for.
  virtual int wake_fd() const { return -1; }

  // Set once it has stopped by itself. The caller notices by itself if the target exits.
  virtual Interruption interruption() const = 0;

  // Later samples carry weights for the new rates.
  virtual void set_rates(Rates rates) = 0;

  // Since the last call; nothing if this engine cannot measure it.
  virtual std::optional<Cost> take_cost() = 0;

  // Delivers what was sampled up to `end_ns`, lets the target go, and checks that it is as it was. If
  // that is unconfirmed, it adds a note of that kind.
  virtual Cleanup stop(int64_t end_ns) = 0;

  // These three are for an exclusive engine, which moves to a forked process when it is shared.
  // Whether set_rates() could give these too.
  virtual Result<> check_rates(Rates /*rates*/) const { return {}; }
  // Those that it needs there, beyond the files that it only reads.
  virtual std::vector<int> descriptors() const { return {}; }
  // The other process goes on, so destroying this copy must leave the target alone.
  virtual void hand_over() {}
};

}  // namespace hotprobe::profile

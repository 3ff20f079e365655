#pragma once

#include <functional>
#include <memory>

#include "capture/budget.h"
#include "capture/engines.h"

namespace hotprobe::capture {

struct Options {
  profile::Rates rates{.cpu_hz = 99, .wall_hz = 10};
  Engine engine = Engine::automatic;
  double max_overhead = 0.02;                    // of the CPU that the target may use
  int64_t longest_wait_ns = 100 * kMillisecond;  // between two polls of the source
};

// One process being sampled. The subject must outlive it. Destroying it without stop() lets the target go
// too.
class Capture {
 public:
  // Returns once samples are being taken.
  static Result<std::unique_ptr<Capture>> start(const Subject& subject, const Options& options);

  // Collects until the deadline, until `cancelled` says so (it is asked after every signal and at least ten
  // times a second), or until the capture cannot go on; only then is the result false. Call it at least every
  // few seconds, or the probe takes us for dead and leaves.
  bool run_until(Deadline deadline, const std::function<bool()>& cancelled);

  // What has been collected since the last cut.
  profile::Recording cut();
  // Lets the target go, and returns the last chunk.
  profile::Recording stop();

  std::string_view engine() const { return engine_; }
  uint64_t samples_so_far() const { return builder_.samples_so_far(); }
  // The notes that have come up since the last call. They are in the chunks too.
  std::vector<std::string> take_new_notes();

 private:
  Capture(const Subject& subject, const Options& options);
  void poll(bool woken);
  void account(int64_t now_ns);
  void read_throttling();
  profile::Recording cut_at(int64_t time_ns);

  const Subject& subject_;
  Options options_;
  target::Cgroup cgroup_;
  profile::RecordingBuilder builder_;
  std::unique_ptr<profile::Source> source_;
  std::optional<Budget> budget_;
  std::string engine_;
  std::string interruption_;
  int64_t next_poll_ns_ = 0;
  Deadline next_account_ = Deadline::after(0);
  size_t notes_taken_ = 0;

  std::optional<int64_t> process_cpu_ns_;
  target::Throttling throttling_;
  int64_t total_process_cpu_ns_ = 0;
  int64_t total_sampled_cpu_ns_ = 0;
  bool stopped_ = false;
};

}  // namespace hotprobe::capture

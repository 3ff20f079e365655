#pragma once

#include <functional>

#include "agent/backoff.h"
#include "agent/child.h"
#include "agent/deaths.h"
#include "agent/spool.h"
#include "agent/status.h"
#include "agent/tally.h"
#include "agent/worker.h"

namespace hotprobe::agent {

// One process, and the worker that profiles it.
class Tracked {
 public:
  // What all of them share.
  struct Shared {
    const Config& config;
    std::function<void(Format, Upload)> upload;
    Totals totals;
    Deaths deaths;
  };

  Tracked(Found found, Shared& shared);

  const Found& found() const { return status_.found; }
  const ProcessStatus& status() const { return status_; }
  int64_t age_ns() const;
  void update(Found found) { status_.found = std::move(found); }
  void set_plan(Plan plan);

  // Lets the target go, if it is being profiled, and says why it is not.
  void stay_away(State state, std::string reason);
  // Whether it is refused by its plan, or has died too often; it then stays away.
  bool apply_refusals();
  // 0 while it has a worker, or may have one.
  int64_t wait_ns() const { return worker_ ? 0 : next_start_.remaining_ns(); }
  void show_wait() { set_state(wait_state_, wait_reason_); }
  void start_worker();
  void pass_on_trigger();
  // The process has ended, or runs another program.
  void depart();

  bool has_worker() const { return worker_.has_value(); }
  bool has_just_started() const;
  int fd() const { return worker_ ? worker_->fd() : -1; }
  // Takes what the worker has sent, and ends one that has been silent for too long.
  void listen();

 private:
  void handle(Report& message);
  void count_lost(uint64_t samples);
  // For one that has not said goodbye.
  void lose_worker(const std::string& reason);
  void end_worker(Ending ending, const std::string& reason);
  void wait(int64_t duration_ns, State state, std::string reason);
  void set_state(State state, std::string reason);

  Shared& shared_;
  ProcessStatus status_;
  std::string refusal_;
  std::string rules_;
  watch::LastFirings fired_ns_;
  std::optional<Child> worker_;
  std::optional<Tally> taken_;  // the worker's samples
  uint64_t delivered_ = 0;      // those of them that it has handed over
  uint64_t untold_lost_ = 0;    // samples of dead workers that no chunk has told of yet
  Backoff backoff_{10 * kSecond, 900 * kSecond};
  Deadline next_start_ = Deadline::after(0);
  State wait_state_ = State::waiting;
  std::string wait_reason_;
  Deadline dying_ = Deadline::after(0);  // until then, its end belongs to the capture that failed
  Deadline silence_ = Deadline::after(0);
  int64_t started_ns_ = 0;  // of the worker
  bool attached_ = false;
  bool leaving_ = false;
};

}  // namespace hotprobe::agent

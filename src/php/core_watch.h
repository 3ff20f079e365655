// Tells whether a thread is on a core, waits for one or sleeps. It needs no rights and costs the thread
// nothing.
#pragma once

#include <memory>

#include "php/scheduler_counts.h"
#include "profile/recording.h"

namespace hotprobe::php {

// Each call asks the kernel anew. It gives nothing if the thread is gone, or the kernel does not say.
class SchedulerView {
 public:
  virtual ~SchedulerView() = default;
  virtual std::optional<Arrivals> arrivals() = 0;
  virtual std::optional<Departures> departures() = 0;
  virtual std::optional<Readiness> readiness() = 0;
};

// Ourselves. To look, we need a core, and may have taken it from the thread that we look at.
class Onlooker {
 public:
  virtual ~Onlooker() = default;
  virtual int core() = 0;
  // Whether we got our core at about that time of its clock. Nothing if the kernel does not say.
  virtual std::optional<bool> arrived_at(int64_t core_time_ns) = 0;
};

// The kernel shows one state, R, for running and for waiting to run. But it counts how often a thread got a
// core and how often it left one, and while the thread is on a core the first count is one ahead.
class CoreWatch {
 public:
  enum class Ask : uint8_t {
    whether_running,  // cheaper; the answer can be `unknown` for a thread that is not
    state,
  };

  explicit CoreWatch(std::unique_ptr<SchedulerView> view);

  // A thread that we have just pushed off its core counts as running. Nothing once it is gone.
  std::optional<profile::ThreadState> look(Onlooker& onlooker, Ask ask);
  // Whether it has gone to sleep since the last look found it on a core.
  bool has_slept();
  // While it is, its number can mean no other thread.
  bool is_there() { return has_counts_ ? view_->arrivals().has_value() : view_->readiness().has_value(); }

  // False if the kernel has no counts, so that every thread that is awake seems to run.
  bool tells_states_apart() const { return has_counts_; }
  // Whether it can have run between the last two looks, or at the last.
  bool has_moved() const { return moved_; }
  // Whether the last look took its core.
  bool was_pushed_off() const { return pushed_off_; }
  // Whether it has run since the look before, and not slept. It then stands where it used CPU time.
  bool has_only_worked() const { return only_worked_; }
  // As of the last look or update.
  int64_t cpu_ns() const { return cpu_ns_; }
  int64_t waited_ns() const { return waited_ns_; }
  int64_t turns() const { return arrivals_; }  // on a core
  void update_cpu();

 private:
  std::optional<profile::ThreadState> look_without_counts();
  bool read_counts();
  bool left_for(Onlooker& onlooker, const Departures& before);
  std::optional<Readiness> read_readiness();

  std::unique_ptr<SchedulerView> view_;
  bool has_counts_ = false;
  Departures departures_;
  int64_t arrivals_ = 0;
  // The kernel does not count the arrival after a thread was pushed off on its way to sleep.
  int64_t missed_arrivals_ = 0;
  int64_t cpu_ns_ = 0;
  int64_t waited_ns_ = 0;
  bool on_core_ = false;
  bool pushed_off_ = false;
  bool only_worked_ = false;
  bool known_awake_ = false;
  bool moved_ = true;
  uint32_t looks_on_core_ = 0;
};

}  // namespace hotprobe::php

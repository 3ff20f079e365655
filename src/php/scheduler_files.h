// The files of /proc behind a CoreWatch. They stay open, because to open one costs more than to read it.
#pragma once

#include "base/fd.h"
#include "php/core_watch.h"
#include "target/process.h"

namespace hotprobe::php {

Result<CoreWatch> watch_thread(const target::Process& process, uint32_t id);

// The calling thread.
class ThisThread final : public Onlooker {
 public:
  // Also asks the kernel to wake it on time.
  ThisThread();

  // To be called first thing after each sleep.
  void note_waking();

  bool can_change_core() const { return can_change_core_; }
  // Moves to another of the cores that it may use, and is not tied to that.
  void change_core();

  int core() override;
  std::optional<bool> arrived_at(int64_t core_time_ns) override;

 private:
  Fd sched_;
  bool can_change_core_ = false;
  int64_t woken_ns_ = 0;
  // Read once for each waking.
  std::optional<int64_t> earliest_arrival_ns_;
  int64_t latest_arrival_ns_ = 0;
};

}  // namespace hotprobe::php

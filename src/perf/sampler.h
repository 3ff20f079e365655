#pragma once

#include <unordered_map>

#include "perf/event.h"
#include "perf/record.h"
#include "perf/ring.h"

namespace hotprobe::perf {

struct SamplerOptions {
  int64_t period_ns = 0;  // of CPU time
  uint64_t register_mask = 0;
  uint32_t stack_bytes = 60 << 10;  // halved where the rings have to be small
};

// Samples every thread of a process, present and future, into one ring for each CPU. The kernel removes all
// of it when our descriptors close.
//
// A process with a cgroup of its own gets one event for each CPU, which costs it less on a context switch
// and also sees short threads. Any other gets one for each thread on each CPU, and new threads inherit them.
class Sampler {
 public:
  // `process` must outlive the sampler.
  static Result<Sampler> start(const target::Process& process, const SamplerOptions& options);

  Reach reach() const { return reach_; }
  // How long a busy CPU takes to fill its ring.
  int64_t ring_holds_ns() const;

  // The records of this process since the last call, in time order.
  std::vector<Record> read();

  // Each sample carries the period that it was taken with.
  Result<> set_period(int64_t period_ns);

  // read() then gives what is left.
  void stop();

 private:
  struct Cpu {
    int number;
    Ring ring;
    // A thread that is born while the events are being opened can inherit one and get its own too.
    std::unordered_map<uint32_t, uint64_t> event_of_thread;
  };

  Sampler(const target::Process& process, const SamplerOptions& options, Reach reach)
      : process_(&process), options_(options), reach_(reach) {}
  Result<> map_rings();
  Result<> open_events();
  Result<> open_on_threads();
  Result<> open_on(int subject, unsigned long flags);
  perf_event_attr attributes() const;
  void drain(Cpu& cpu);

  const target::Process* process_;
  SamplerOptions options_;
  Reach reach_;
  Fd cgroup_;
  int kernel_age_ = 0;  // how many of the newer features it has refused
  std::vector<Cpu> cpus_;
  std::vector<Fd> events_;
  std::vector<Record> records_;
  uint64_t lost_by_events_ = 0;
  uint64_t lost_by_rings_ = 0;
  uint64_t lost_reported_ = 0;
};

}  // namespace hotprobe::perf

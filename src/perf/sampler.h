#pragma once

#include <random>
#include <unordered_map>

#include "base/clock.h"
#include "perf/event.h"
#include "perf/record.h"
#include "perf/ring.h"
#include "perf/short_threads.h"

namespace hotprobe::perf {

struct SamplerOptions {
  int64_t period_ns = 0;  // of CPU time; the sampler departs from it by a percent or two
  uint64_t register_mask = 0;
  uint32_t stack_bytes = 60 << 10;  // halved where the rings have to be small
  // If set, page faults are sampled and not time. period_ns is then the distance that the rings are made for,
  // and a sample's own period over it says for how many samples it stands.
  uint32_t faults_per_sample = 0;
};

// Samples every thread of a process, present and future, into one ring for each CPU. The kernel removes all
// of it when our descriptors close.
//
// With CAP_PERFMON there is one event on each CPU, which adds nothing to a context switch and also sees short
// threads; other processes' samples are dropped unread. Without it, each thread gets an event on each CPU,
// and new threads inherit them.
class Sampler {
 public:
  // `process` must outlive the sampler.
  static Result<Sampler> start(const target::Process& process, const SamplerOptions& options);

  Reach reach() const { return reach_; }
  // If so, the starts and ends of threads are missed at times.
  bool takes_rests() const { return working_share_ < 1; }
  int64_t until_next_read_ns() const;

  // The records of this process since the last call, in time order.
  std::vector<Record> read();

  // Each sample carries the time that it stands for. What events on threads cost goes with the context
  // switches and not with the period, so they keep theirs, and rest for a share of the time.
  Result<> set_period(int64_t period_ns);

  // What sampling has cost the process since the last call. The kernel does not account for it, so this is
  // the samples and context switches times their measured costs.
  int64_t take_cost_ns();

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
  void choose_period(int64_t wanted_ns);
  Result<> map_rings();
  // How long a busy CPU takes to fill its ring.
  int64_t ring_holds_ns() const;
  Result<> open_events();
  Result<> open_on_threads();
  Result<> open_on(int subject);
  std::vector<Fd> open_for_bursts(uint32_t tid) const;
  perf_event_attr attributes() const;
  void drain(Cpu& cpu);
  void keep_apart_from_children(uint32_t tid);
  void work_or_rest();
  uint64_t count_lost();
  int64_t count_switches();

  const target::Process* process_;
  SamplerOptions options_;
  Reach reach_;
  std::minstd_rand random_{std::random_device()()};
  bool on_threads_ = false;
  int kernel_age_ = 0;  // how many of the newer features it has refused
  std::vector<Cpu> cpus_;
  std::vector<Fd> events_;
  std::unordered_map<uint32_t, Fd> parents_;
  ShortThreads short_threads_;
  std::vector<Record> records_;

  double working_share_ = 1;
  bool is_working_ = true;

  uint64_t lost_by_events_ = 0;
  uint64_t lost_by_rings_ = 0;
  uint64_t lost_reported_ = 0;
  int64_t accounted_cpu_ns_ = 0;  // the process's CPU time that is in samples, or reported as lost

  int64_t cost_ns_ = 0;
  int64_t switches_ = 0;
  Deadline next_switch_count_ = Deadline::after(0);
};

}  // namespace hotprobe::perf

// A new thread inherits its parent's events with a whole period still to go, so one that ends sooner is never
// sampled. A thread that starts such threads therefore gets a second set of events, which they inherit too.
// Those have a very short period, and are on only for a millisecond now and then.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>
#include <unordered_map>

#include "base/clock.h"
#include "base/fd.h"
#include "perf/record.h"

namespace hotprobe::perf {

class ShortThreads {
 public:
  static constexpr int64_t kPeriodNs = 125 * kMicrosecond;
  // Gives a thread a disabled event on each CPU; none if it cannot.
  using OpenEvents = std::function<std::vector<Fd>(uint32_t tid)>;

  int64_t until_burst_ns() const { return parents_.empty() ? INT64_MAX : next_burst_.remaining_ns(); }
  // If one is due. Only `share` of the bursts take place.
  void take_burst(double share);
  bool owns(const Record& sample) const { return parent_of_event_.contains(sample.event_id); }

  // Takes the records since the last call, in time order. Each thread keeps the samples of only one kind of
  // event, and those of the burst are weighed for the gap before it.
  void sort_out(std::vector<Record>& records, const OpenEvents& open);
  void close_events();

 private:
  struct Parent {
    std::vector<Fd> events;
    int64_t last_birth_ns = 0;
  };
  struct Birth {
    uint32_t parent = 0;
    int64_t time_ns = 0;
  };
  struct Heir {
    uint32_t parent = 0;  // whose events it has
    std::set<uint64_t> sampled_by;
  };

  void note_start(const Record& record);
  void note_end(const Record& record, const OpenEvents& open);
  bool weigh(Record& sample);
  void forget_the_quiet(int64_t now_ns);
  int64_t switch_events(bool on);

  std::map<uint32_t, Parent> parents_;
  std::unordered_map<uint64_t, uint32_t> parent_of_event_;
  std::unordered_map<uint32_t, Birth> births_;  // recent ones
  std::unordered_map<uint32_t, Heir> heirs_;
  std::minstd_rand random_{std::random_device()()};
  Deadline next_burst_ = Deadline::after(0);
  int64_t covered_ns_ = 0;
  double scale_ = 0;  // of the last burst
};

}  // namespace hotprobe::perf

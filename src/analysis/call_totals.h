#pragma once

#include "profile/calls.h"

namespace hotprobe::analysis {

// Counts and times by function.
class CallTotals : public profile::CallSink {
 public:
  struct Row {
    std::string name;
    std::string file;
    uint64_t calls = 0;  // each run of a generator counts
    uint64_t threw = 0;
    uint64_t unfinished = 0;
    // With the unfinished calls, as far as they were seen.
    int64_t total_ns = 0;  // time in a recursive call counts once
    int64_t self_ns = 0;
    // Without them, since their length is not known.
    int64_t longest_ns = 0;
    int64_t sum_ns = 0;
    uint64_t finished() const { return calls - unfinished; }
    int64_t mean_ns() const { return finished() == 0 ? 0 : sum_ns / static_cast<int64_t>(finished()); }
  };

  // By self time, highest first.
  std::vector<Row> rows() const;

  void enter(const profile::Lane& lane, const profile::Call& call, profile::Values arguments) override;
  void leave(const profile::Lane& lane, const profile::Call& call, const profile::CallEnd& end) override;
  void close(const profile::Lane& lane) override { recursions_.erase(lane); }

 private:
  struct Recursions {
    std::vector<int64_t> inner_ns;  // by callee: time in its calls that lie within its innermost open one
    std::vector<int64_t> saved;     // the same for the outer ones
  };

  std::vector<Row> rows_;  // by callee
  profile::PerLane<Recursions> recursions_;
};

struct CallSummary {
  std::vector<CallTotals::Row> rows;
  uint64_t calls = 0;
  uint64_t requests = 0;
  uint64_t dropped = 0;
  int64_t resolution_ns = 0;  // not 0 if the calls were inferred from samples
  std::optional<int64_t> switch_ns;

  // Another replica's. One that was sampled makes the sum a sampled one.
  void add(const CallSummary& other);
};

}  // namespace hotprobe::analysis

// One side of a comparison. Its samples are kept by stretch of time, which shows how unevenly work comes.
#pragma once

#include <map>
#include <unordered_map>

#include "analysis/hot_methods.h"
#include "base/clock.h"
#include "profile/merger.h"

namespace hotprobe::analysis {

class Comparand {
 public:
  using Slice = std::unordered_map<profile::StackId, Tally>;  // by node of tree()

  explicit Comparand(FrameRules rules) : tree_(rules) {}
  Comparand(FrameRules rules, const profile::Recording& whole) : tree_(rules) { add(whole); }
  void add(const profile::Recording& chunk);

  // A Recording without tables.
  const profile::Recording& facts() const { return facts_; }
  int64_t duration_ns() const { return std::max<int64_t>(0, facts_.end_ns - facts_.start_ns); }
  const CallTree& tree() const { return tree_; }
  // The last holds the samples without a time: those of an import, and those from before the start.
  std::vector<const Slice*> slices(profile::Event event) const;
  // How many of them, from the first, are of equal length.
  size_t even_slices(profile::Event event) const;

 private:
  struct Slices {
    int64_t width_ns = 100 * kMillisecond;
    std::vector<Slice> slices;
    Slice untimed;

    void make_room(int64_t offset_ns);
    void add(profile::StackId node, int64_t offset_ns, int64_t length_ns, Tally tally);
  };

  profile::Recording facts_;
  profile::FactMerger fact_merger_;
  CallTree tree_;
  std::map<profile::Event, Slices> events_;
};

}  // namespace hotprobe::analysis

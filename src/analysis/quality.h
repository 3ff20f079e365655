#pragma once

#include "profile/recording.h"

namespace hotprobe::analysis {

// How far a recording can be trusted. The figures are counts of samples.
struct Quality {
  uint64_t samples = 0;
  uint64_t lost = 0;
  uint64_t truncated = 0;  // the stack does not reach its root
  uint64_t unnamed = 0;    // nothing could name the leaf
  uint64_t stripped = 0;   // the leaf is known only by its library and offset
  bool partial = false;

  void add(const profile::Recording& chunk);
  bool operator==(const Quality&) const = default;
};

Quality quality_of(const profile::Recording& recording);

// What sampling cost the target, as a share of the CPU time that it may use; none if that is not known.
std::optional<double> cost_share(const profile::Recording& facts);

// "980 samples, 0 lost, 0 truncated, 2 unnamed; cost the target 0.08% of its 2 cores; target verified clean"
std::string quality_line(const Quality& quality, const profile::Recording& facts);

std::string why_empty(const Quality& quality, const profile::Recording& facts);

}  // namespace hotprobe::analysis

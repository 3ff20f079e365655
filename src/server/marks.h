// A profile's triggers are stored as labelled samples without weight, as its count of requests is. So every
// store can list those of a long range from its totals, and none needs to know of them.
#pragma once

#include <set>

#include "profile/recording.h"

namespace hotprobe::server {

struct Mark {
  int64_t time_s = 0;
  std::string rule;
  std::string cause;
  profile::Labels labels;  // those that tell its process from the others
  auto operator<=>(const Mark&) const = default;
};

// Before fold_sample_labels().
void fold_marks(profile::Recording& recording, const profile::Labels& series_labels);

// After unfold_sample_labels().
std::set<Mark> unfold_marks(profile::Recording& merged);

}  // namespace hotprobe::server

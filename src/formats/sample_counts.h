// How many samples stand behind the weights of a file that does not say. Noise is judged by that number, so
// an estimate had better be too low than too high.
#pragma once

#include "profile/recording.h"

namespace hotprobe::formats {

// Begins the note of a recording whose counts are not the file's own.
constexpr std::string_view kCountsNote = "counts of ";

struct WeightFacts {
  int64_t stated_period = 0;  // believed only if the weights agree with it
  int64_t resolution = 1;     // what the file's own unit weighs: all weights are multiples of it anyway
  bool may_be_counts = true;  // false if the file's numbers had fractions
  int64_t longest_period = INT64_MAX;
};

// Sets Sample::count for one event.
void infer_counts(profile::Recording& recording, profile::Event event, const WeightFacts& facts = {});

}  // namespace hotprobe::formats

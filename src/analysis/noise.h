// Tells a change from what chance gives. src/analysis/README.md describes the method.
#pragma once

#include "analysis/hot_methods.h"

namespace hotprobe::analysis {

// A smaller change is noise, since millions of samples can tell any two stretches of traffic apart.
constexpr double kLeastChange = 0.02;

// How a comparison brings BEFORE's weights to AFTER's scale.
struct Scaling {
  double factor = 1;
  // A machine's speed drifts. This is `factor` moved, within a limit, to where the totals are equal.
  double drifted_factor = 1;
  double sample_ratio = 1;  // the weight of BEFORE's mean sample over AFTER's, unscaled
};

// How far the two are from being equal, as the square of a number of standard deviations.
double surprise(const Tally& before, const Tally& after, double factor, double sample_ratio);

// The surprise that chance passes with this probability.
double surprise_limit(double probability);

// web/src/analysis/change.ts applies the same limits to what the page's filters leave.
bool within_noise(const Tally& before, const Tally& after, const Scaling& scaling, double limit);

// Follows a weight from one slice of time to the next. Samples of one long call, one collection or one job
// come together, and vary more than independent ones would.
class Unevenness {
 public:
  void add_slice(double weight, double weight_of_all);
  // The variance of the sum of the weight, less `share` of all. Steps and trends hardly add to it. 0 if there
  // are too few slices to tell.
  double variance(double share) const;

 private:
  size_t slices_ = 0;
  double last_ = 0, last_of_all_ = 0;
  double own_squares_ = 0, products_ = 0, all_squares_ = 0;  // of the differences between neighbours
};

}  // namespace hotprobe::analysis

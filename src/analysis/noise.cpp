#include "analysis/noise.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace hotprobe::analysis {
namespace {

constexpr size_t kFewestSlices = 8;

double samples_of(const Tally& tally) {
  return tally.weight == 0 ? 0 : static_cast<double>(std::max<uint64_t>(tally.samples, 1));
}

}  // namespace

// The likelihood ratio of the way that the samples split between the sides. Unlike a difference over its
// deviation, it also holds for a handful of samples, and for sides of very different length.
double surprise(const Tally& before, const Tally& after, double factor, double sample_ratio) {
  const double earlier = samples_of(before), later = samples_of(after);
  if (earlier > 0 && later > 0)
    sample_ratio =
        (static_cast<double>(before.weight) / earlier) / (static_cast<double>(after.weight) / later);
  const double odds = factor * sample_ratio;  // of a sample lying in AFTER
  const auto term = [all = earlier + later](double seen, double share) {
    return seen > 0 ? seen * std::log(seen / (all * share)) : 0;
  };
  return 2 * (term(earlier, 1 / (1 + odds)) + term(later, odds / (1 + odds)));
}

// The tail of the normal distribution, solved for the square.
double surprise_limit(double probability) {
  const double rough = -2 * std::log(std::clamp(probability, 1e-15, 0.1));
  return rough - std::log(rough * std::numbers::pi / 2);
}

bool within_noise(const Tally& before, const Tally& after, const Scaling& scaling, double limit) {
  const auto explains = [&](double factor) {
    const double scaled = static_cast<double>(before.weight) * factor;
    return std::abs(static_cast<double>(after.weight) - scaled) <= kLeastChange * scaled ||
           surprise(before, after, factor, scaling.sample_ratio) <= limit;
  };
  return explains(scaling.factor) || explains(scaling.drifted_factor);
}

void Unevenness::add_slice(double weight, double weight_of_all) {
  const double step = weight - std::exchange(last_, weight);
  const double step_of_all = weight_of_all - std::exchange(last_of_all_, weight_of_all);
  if (slices_++ == 0) return;
  own_squares_ += step * step;
  products_ += step * step_of_all;
  all_squares_ += step_of_all * step_of_all;
}

double Unevenness::variance(double share) const {
  if (slices_ < kFewestSlices) return 0;
  const double squares = own_squares_ - 2 * share * products_ + share * share * all_squares_;
  return std::max(0.0, squares) / 2 * static_cast<double>(slices_) / static_cast<double>(slices_ - 1);
}

}  // namespace hotprobe::analysis

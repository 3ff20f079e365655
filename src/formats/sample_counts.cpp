#include "formats/sample_counts.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/clock.h"
#include "base/text.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

using Weights = std::span<const int64_t>;  // ascending, and not empty

// No sampler takes more than 10,000 samples a second. Numbers without a unit may be microseconds.
int64_t least_period(Unit unit) {
  return unit == Unit::nanoseconds ? 100 * kMicrosecond : 1000;
}

// How likely it is that arbitrary numbers fit this well. None if more than an eighth do not fit. The period
// is `base / periods`, and each fit of a larger weight makes it more exact.
struct Fit {
  double period = 0;
  double chance = 1;
};
std::optional<Fit> fit(Weights distinct, int64_t base, double periods) {
  constexpr double kRounding = 0.6;
  Fit found{.period = static_cast<double>(base) / periods, .chance = periods / 2};
  size_t misfits = 0;
  for (const int64_t weight : distinct) {
    if (weight == base) continue;
    const auto exact = static_cast<double>(weight);
    const double multiple = std::round(exact / found.period);
    const double tolerance = kRounding * (1 + multiple / periods);
    if (std::abs(exact - multiple * found.period) > tolerance) {
      if (++misfits > distinct.size() / 8) return std::nullopt;
      found.chance *= static_cast<double>(distinct.size());
      continue;
    }
    found.chance *= std::min(1.0, 2 * tolerance / found.period);
    if (multiple <= periods) continue;
    periods = multiple;
    found.period = exact / multiple;
  }
  return found;
}

// The largest number, of at least `least`, whose rounded multiples the weights are by more than chance.
std::optional<double> common_period(Weights weights, int64_t least) {
  constexpr size_t kMaxCompared = 64;
  constexpr int64_t kMaxPeriodsTried = 100'000;
  constexpr double kMaxChance = 0.1;
  if (weights[weights.size() / 4] < least) return std::nullopt;
  std::vector<int64_t> distinct;
  for (auto at = std::ranges::lower_bound(weights, least);
       at != weights.end() && distinct.size() < kMaxCompared; at = std::upper_bound(at, weights.end(), *at))
    distinct.push_back(*at);
  const int64_t base = distinct[distinct.size() / 4];
  for (int64_t periods = 1; periods <= std::min(base / least, kMaxPeriodsTried); ++periods) {
    const auto found = fit(distinct, base, static_cast<double>(periods));
    if (found) return found->chance <= kMaxChance ? std::optional(found->period) : std::nullopt;
  }
  return std::nullopt;
}

bool are_multiples(Weights weights, int64_t period) {
  return std::ranges::all_of(weights, [&](int64_t weight) { return weight % period == 0; });
}

// As microseconds, this would be half a sample at the usual 100 a second.
bool look_like_counts(Weights weights) {
  constexpr int64_t kLeastTime = 5000;
  return weights[weights.size() / 10] < kLeastTime;
}

bool are_few(Weights weights) {
  int64_t left = 10'000;
  return std::ranges::all_of(weights, [&](int64_t weight) { return (left -= weight) >= 0; });
}

void set_counts(Recording& recording, Event event, double period) {
  for (Sample& sample : recording.samples) {
    if (sample.event != event) continue;
    const double count = std::round(static_cast<double>(sample.weight) / period);
    sample.count = static_cast<uint32_t>(std::clamp<double>(count, 1, UINT32_MAX));
  }
}

}  // namespace

void infer_counts(Recording& recording, Event event, const WeightFacts& facts) {
  std::vector<int64_t> weights;
  for (const Sample& sample : recording.samples) {
    if (sample.event == event) weights.push_back(sample.weight);
  }
  if (weights.empty()) return;
  std::ranges::sort(weights);
  const Unit unit = unit_of(recording, event);
  const bool may_be_counts = unit == Unit::count && facts.may_be_counts;
  const int64_t least = std::max(least_period(unit), facts.resolution + 1);
  const auto note = [&](std::string_view text) {
    recording.notes.emplace_back(fmt::format("{}{} samples are {}", kCountsNote, to_string(event), text));
  };

  if (event == Event::exception || (may_be_counts && are_few(weights)))
    return set_counts(recording, event, 1);
  // Waits have any length, so all that is known is that each record stands for one.
  if (event == Event::lock) return note("those of the file's records, which may each stand for many");
  if (facts.stated_period >= least_period(unit) && are_multiples(weights, facts.stated_period))
    return set_counts(recording, event, static_cast<double>(facts.stated_period));
  if (const auto period = common_period(weights, least);
      period && *period <= static_cast<double>(facts.longest_period)) {
    set_counts(recording, event, *period);
    const int64_t rounded = std::llround(*period);
    return note("inferred: the weights are multiples of " +
                (unit == Unit::nanoseconds ? format_duration(rounded) : format_count(rounded)));
  }
  if (may_be_counts && look_like_counts(weights)) return set_counts(recording, event, 1);

  // Every record holds a sample, and in a real profile most hold only one.
  const int64_t light =
      std::max(weights[(weights.size() - 1) / 2], unit == Unit::nanoseconds ? kMillisecond : 1);
  set_counts(recording, event, static_cast<double>(std::min(light, facts.longest_period)));
  note("estimates: the file has only weights, and their median is taken for one sample");
}

}  // namespace hotprobe::formats

#include "analysis/diff.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace hotprobe::analysis {

using namespace profile;

namespace {

Change compare(const Tally& before, const Tally& after, double before_factor) {
  return {static_cast<double>(before.weight) * before_factor, static_cast<double>(after.weight),
          within_noise(before, after, before_factor)};
}

bool names_modules(const std::vector<HotMethod>& methods) {
  return std::ranges::any_of(methods, [](const HotMethod& method) { return !method.frame.module.empty(); });
}

}  // namespace

DiffScale diff_scale(const Extent& before, const Extent& after) {
  if (before.duration_ns > 0 && after.duration_ns > 0 && before.unit == after.unit) {
    return {true, static_cast<double>(after.duration_ns) / static_cast<double>(before.duration_ns)};
  }
  if (before.total_weight == 0 || after.total_weight == 0) return {};
  return {false, static_cast<double>(after.total_weight) / static_cast<double>(before.total_weight)};
}

bool within_noise(const Tally& before, const Tally& after, double before_factor) {
  constexpr double kDeviations = 3;
  // Sample counts are close to Poisson, so n samples of total weight w have a variance of w * w / n.
  const auto variance = [](double weight, uint64_t samples) {
    return weight * weight / static_cast<double>(std::max<uint64_t>(samples, 1));
  };
  const double scaled = static_cast<double>(before.weight) * before_factor;
  const auto now = static_cast<double>(after.weight);
  // A much shorter side may have missed a method by chance, which its own samples cannot show.
  const double widening = before.samples == 0  ? std::max(1.0, before_factor)
                          : after.samples == 0 ? std::max(1.0, 1 / before_factor)
                                               : 1;
  return std::abs(now - scaled) <= kDeviations * std::sqrt(widening * (variance(scaled, before.samples) +
                                                                       variance(now, after.samples)));
}

Diff diff(const Summary& before, const Summary& after, Event event) {
  const auto extent = [&](const Summary& side) {
    return Extent{side.duration_ns(), side.total(event).weight, unit_of(side.facts(), event)};
  };
  Diff result{.scale = diff_scale(extent(before), extent(after))};
  const double factor = result.scale.before_factor;
  result.overall = compare(before.total(event), after.total(event), factor);

  const std::array<std::vector<HotMethod>, 2> sides{before.methods(event), after.methods(event)};
  const bool by_module = names_modules(sides[0]) && names_modules(sides[1]);
  struct Pair {
    const Frame* frame = nullptr;
    std::array<Tally, 2> self, total, as_user_leaf;
  };
  std::map<std::pair<std::string, std::string>, Pair> pairs;
  for (size_t side = 0; side < sides.size(); ++side) {
    for (const HotMethod& method : sides[side]) {
      Pair& pair = pairs[{method.frame.name(), by_module ? method.frame.module : ""}];
      pair.frame = &method.frame;
      pair.self[side] += method.self;
      pair.total[side] += method.total;
      pair.as_user_leaf[side] += method.as_user_leaf;
    }
  }

  for (const auto& [key, pair] : pairs) {
    const Presence presence = pair.total[0] == Tally{}   ? Presence::appeared
                              : pair.total[1] == Tally{} ? Presence::vanished
                                                         : Presence::both;
    result.rows.push_back({*pair.frame, presence, compare(pair.self[0], pair.self[1], factor),
                           compare(pair.total[0], pair.total[1], factor),
                           compare(pair.as_user_leaf[0], pair.as_user_leaf[1], factor)});
  }
  std::ranges::stable_sort(result.rows, std::greater(), [](const MethodDiff& row) {
    const Change& decisive = row.self.noise && !row.total.noise ? row.total : row.self;
    return std::tuple(!row.self.noise, !row.noise(), std::abs(decisive.delta()));
  });
  return result;
}

}  // namespace hotprobe::analysis

#include "analysis/diff_basis.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "analysis/noise.h"
#include "base/text.h"
#include "profile/units.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

using Part = std::array<Tally, 2>;

constexpr std::array<std::string_view, 3> kBasisNames{"request", "share", "duration"};
constexpr uint64_t kFewestSamplesToVote = 5;
// Of two equal halves, the one that grew more counts as the change.
constexpr double kMiddle = 0.47;
constexpr double kSurpriseOfChange = 6;
constexpr int kRefinements = 3;

std::optional<double> factor_of(std::span<const Part> parts, const auto& counts) {
  Part sums;
  for (const Part& part : parts) {
    if (!counts(part)) continue;
    sums[0] += part[0];
    sums[1] += part[1];
  }
  if (sums[0].weight == 0 || sums[1].weight == 0) return std::nullopt;
  return static_cast<double>(sums[1].weight) / static_cast<double>(sums[0].weight);
}

// A part's vote grows with the cube root of its weight, so that several small ones outvote a large one.
std::optional<double> median_factor(std::span<const Part> parts) {
  std::vector<std::pair<double, double>> votes;
  double left = 0;
  for (const auto& [before, after] : parts) {
    if (std::min(before.samples, after.samples) < kFewestSamplesToVote || before.weight == 0 ||
        after.weight == 0)
      continue;
    votes.emplace_back(static_cast<double>(after.weight) / static_cast<double>(before.weight),
                       std::cbrt(static_cast<double>(before.weight)));
    left += votes.back().second * kMiddle;
  }
  std::ranges::sort(votes);
  for (const auto& [factor, vote] : votes) {
    left -= vote;
    if (left <= 0) return factor;
  }
  return std::nullopt;
}

}  // namespace

std::string_view to_string(Basis basis) {
  return kBasisNames[std::to_underlying(basis)];
}

Result<std::optional<Basis>> parse_basis(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto* found = std::ranges::find(kBasisNames, to_lower(text));
  if (found == kBasisNames.end())
    return fail_usage("'{}' is nothing to compare by; use request, share or duration", printable(text));
  return static_cast<Basis>(found - kBasisNames.begin());
}

Result<Basis> choose_basis(const Recording& before, const Recording& after, Event event,
                           std::optional<Basis> wish) {
  const auto counts_requests = [](const Recording& side) { return side.usage.requests > 0; };
  const bool same_unit = unit_of(before, event) == unit_of(after, event);
  if (!wish)
    return same_unit && counts_requests(before) && counts_requests(after) ? Basis::request : Basis::share;
  if (wish == Basis::share) return *wish;
  for (const Recording* side : {&before, &after}) {
    if (wish == Basis::request ? counts_requests(*side) : side->end_ns > side->start_ns) continue;
    return fail_with_fix(fmt::format("the {} side has no {}", side == &before ? "first" : "second",
                                     wish == Basis::request ? "count of requests" : "duration"),
                         "compare by share");
  }
  if (!same_unit)
    return fail_with_fix("the weights of the two sides have different units", "compare by share");
  return *wish;
}

double common_factor(std::span<const Part> parts, double sample_ratio) {
  const auto median = median_factor(parts);
  if (!median) return factor_of(parts, [](const Part&) { return true; }).value_or(1);
  // The median is only as exact as one part. All that agree with it give the factor together.
  double factor = *median;
  for (int round = 0; round < kRefinements; ++round) {
    factor = factor_of(parts, [&](const Part& part) {
               return within_noise(part[0], part[1], {factor, factor, sample_ratio}, kSurpriseOfChange);
             }).value_or(factor);
  }
  return factor;
}

}  // namespace hotprobe::analysis

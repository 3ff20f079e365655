// What a comparison holds equal between its sides, so that their load does not show as a change.
#pragma once

#include <array>
#include <span>

#include "analysis/hot_methods.h"
#include "base/result.h"

namespace hotprobe::analysis {

enum class Basis : uint8_t {
  request,   // the number of requests
  share,     // the weight of the methods that kept their proportions
  duration,  // the time
};

std::string_view to_string(Basis basis);
// None for an empty text.
Result<std::optional<Basis>> parse_basis(std::string_view text);

// Without a wish, requests where both sides count them, else shares. Fails if the sides cannot meet the wish.
Result<Basis> choose_basis(const profile::Recording& before, const profile::Recording& after,
                           profile::Event event, std::optional<Basis> wish);

// The factor by which most of these parts grew from the first tally to the second. The factor of the totals
// would make all other parts seem cheaper when one becomes dearer.
double common_factor(std::span<const std::array<Tally, 2>> parts, double sample_ratio);

}  // namespace hotprobe::analysis

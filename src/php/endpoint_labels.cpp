#include "php/endpoint_labels.h"

#include <algorithm>
#include <array>

#include "profile/endpoint_path.h"

namespace hotprobe::php {
namespace {

constexpr auto kUsualMethods =
    std::to_array<std::string_view>({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"});
constexpr std::string_view kOtherMethods = "OTHER";

}  // namespace

profile::Labels EndpointLabels::of(const Endpoint& endpoint) {
  if (endpoint.method.empty()) return {};
  std::pair folded(endpoint.method, profile::fold_path(endpoint.path));
  if (known_.size() < kMostEndpoints) {
    known_.insert(folded);
  } else if (!known_.contains(folded)) {
    has_overflowed_ = true;
    if (std::ranges::count(kUsualMethods, folded.first) == 0) folded.first = kOtherMethods;
    folded.second = profile::kOtherPaths;
  }
  return {{profile::kMethodLabel, std::move(folded.first)}, {profile::kPathLabel, std::move(folded.second)}};
}

}  // namespace hotprobe::php

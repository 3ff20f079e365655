#include "profile/dimensions.h"

#include <algorithm>
#include <array>

namespace hotprobe::profile {

Labels overflow_of(Labels labels) {
  constexpr auto kUsualMethods =
      std::to_array<std::string_view>({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"});
  for (auto& [name, value] : labels) {
    if (name == kPathLabel) value = kOtherPaths;
    if (name == kMethodLabel && std::ranges::count(kUsualMethods, value) == 0) value = "OTHER";
  }
  return labels;
}

Labels Dimensions::admit(Labels labels) {
  if (known_.size() < kMaxLabelSets) known_.insert(labels);
  if (known_.contains(labels)) return labels;
  has_overflowed_ = true;
  // The endpoint matters most, and may be known by itself.
  labels.erase(kQueryLabel);
  labels.erase(kHolderLabel);
  return known_.contains(labels) ? labels : overflow_of(std::move(labels));
}

}  // namespace hotprobe::profile

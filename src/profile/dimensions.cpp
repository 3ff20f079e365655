#include "profile/dimensions.h"

#include <algorithm>
#include <array>

#include "profile/request_spans.h"

namespace hotprobe::profile {

Labels overflow_of(Labels labels) {
  constexpr auto kUsualMethods =
      std::to_array<std::string_view>({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"});
  labels.erase(kRoutedLabel);
  for (auto& [name, value] : labels) {
    if (name == kPathLabel) value = kOtherPaths;
    if (name == kMethodLabel && value != kJobMethod && std::ranges::count(kUsualMethods, value) == 0)
      value = "OTHER";
  }
  return labels;
}

Labels take_details(Labels& labels) {
  Labels details;
  for (const char* name : {kQueryLabel, kHolderLabel, kMessageLabel}) details.insert(labels.extract(name));
  return details;
}

bool Dimensions::has_room(std::set<Labels>& known, const Labels& labels) {
  if (known.size() < kMaxLabelSets) known.insert(labels);
  has_overflowed_ = has_overflowed_ || !known.contains(labels);
  return known.contains(labels);
}

Labels Dimensions::admit(Labels labels) {
  Labels details = take_details(labels);
  if (!has_room(labels.contains(kRoutedLabel) ? routes_ : paths_, labels))
    labels = overflow_of(std::move(labels));
  if (details.empty()) return labels;
  details.insert(labels.begin(), labels.end());
  if (details.contains(kHolderLabel)) {
    if (has_room(holders_, details)) return details;
    details[kHolderLabel] = "another request";
  }
  return has_room(details_, details) ? details : labels;
}

}  // namespace hotprobe::profile

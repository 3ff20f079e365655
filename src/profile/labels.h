// The labels that users give to profiles, and by which a server selects them.
#pragma once

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::profile {

constexpr size_t kMaxLabelNameBytes = 128;
constexpr size_t kMaxLabelValueBytes = 512;

constexpr bool label_fits(std::string_view name, std::string_view value) {
  return name.size() <= kMaxLabelNameBytes && value.size() <= kMaxLabelValueBytes;
}

// A mistake is a usage error, here and below.
Result<> check_label(std::string_view name, std::string_view value);

// Each is "NAME=VALUE".
Result<Labels> parse_labels(const std::vector<std::string>& pairs);

}  // namespace hotprobe::profile

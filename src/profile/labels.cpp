#include "profile/labels.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace hotprobe::profile {
namespace {

std::string shown(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, 64)), text.size() > 64 ? "..." : "");
}

bool is_name_character(uint8_t c) {
  return std::isalnum(c) != 0 || std::string_view("_./-").contains(static_cast<char>(c));
}

}  // namespace

Result<> check_label(std::string_view name, std::string_view value) {
  if (!label_fits(name, value)) {
    return fail_usage("the label {} is past the limit of {} bytes for a name or {} for a value", shown(name),
                      kMaxLabelNameBytes, kMaxLabelValueBytes);
  }
  if (name.empty() || !std::ranges::all_of(name, is_name_character))
    return fail_usage("{} is not a label's name: use ASCII letters, digits and _./-", shown(name));
  if (valid_utf8(value) != value) return fail_usage("the value of the label {} is not UTF-8", shown(name));
  return {};
}

Result<Labels> parse_labels(const std::vector<std::string>& pairs) {
  Labels labels;
  for (std::string_view value : pairs) {
    if (!value.contains('=')) return fail_usage("the label {} is not NAME=VALUE", shown(value));
    const std::string name(take_until(value, '='));
    HP_CHECK(check_label(name, value));
    if (labels.try_emplace(name, value).first->second != value)
      return fail_usage("the label {} has two values", shown(name));
  }
  return labels;
}

}  // namespace hotprobe::profile

#include "php/names/secret_rules.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/secrets.h"
#include "base/text.h"
#include "wire/php_secrets.h"

namespace hotprobe::php::names {
namespace {

namespace wire = hotprobe::wire::php;
using Kind = CallValue::Kind;

// Such as "DB_PASSWORD", "app.key" or ":token", but no sentence or path.
bool is_key_of_secret(std::string_view text) {
  constexpr size_t kLongestKey = 64;
  const auto fits = [](uint8_t c) { return std::isalnum(c) != 0 || std::string_view("_-.:").contains(c); };
  return text.size() <= kLongestKey && std::ranges::all_of(text, fits) &&
         evidence_of_name(text) != Evidence::none;
}

// Neither such a key, nor a text with a secret in it. Programs pass the same strings again and again, and
// examining each anew would take longer than the call did.
bool is_plain(const CallValue& value) {
  static const KnownSecrets kNoSecrets;
  thread_local std::array<size_t, 4096> plain_hashes{};
  const size_t hash = std::hash<std::string_view>()(value.text) + (value.is_cut ? 1 : 0);
  size_t& known = plain_hashes[hash % plain_hashes.size()];
  if (known == hash) return true;
  if (is_key_of_secret(value.text) || kNoSecrets.mask(value.text, value.is_cut) != value.text) return false;
  known = hash;
  return true;
}

// As in strtolower("Password"), or substr("HTTP_X_API_KEY", 5).
bool respells(std::string_view text, std::string_view key) {
  const auto simplified = [](std::string_view name) {
    std::string lower = to_lower(name);
    std::erase_if(lower, [](uint8_t c) { return std::isalnum(c) == 0; });
    return lower;
  };
  return is_key_of_secret(text) && simplified(key).contains(simplified(text));
}

bool has_lower_case(std::string_view text) {
  return std::ranges::any_of(text, [](uint8_t c) { return std::islower(c) != 0; });
}

}  // namespace

Evidence evidence_of_name(std::string_view name) {
  // The sieve is only quicker.
  return wire::may_name_a_secret(name) && names_a_secret(name) ? strength_of(name) : Evidence::none;
}

Evidence evidence_of_parameter(std::string_view class_name, std::string_view function, size_t index,
                               std::string_view parameter) {
  const wire::Secrecy key = wire::secrecy_of_key(class_name, function, parameter);
  if (key != wire::Secrecy::unknown) return key == wire::Secrecy::certain ? Evidence::strong : Evidence::weak;
  const bool is_set = index == 0 && wire::is_setter(wire::without_namespace(function));
  return std::max(evidence_of_name(parameter), is_set ? evidence_of_result(function) : Evidence::none);
}

Evidence evidence_of_result(std::string_view function) {
  // The name of a closure is a place.
  return function.contains('{') ? Evidence::none : evidence_of_name(wire::without_namespace(function));
}

bool CallSecrets::take_argument(const CallValue& value, Evidence by_name) {
  if (!std::exchange(follows_key_, false)) return take(value, by_name, Evidence::none);
  // All sorts of things follow "password", but only its value follows the name of a constant.
  return take(value, by_name, has_lower_case(key_) ? Evidence::weak : strength_of(key_));
}

bool CallSecrets::take_result(const CallValue& value, Evidence by_name) {
  if (value.kind != Kind::string) return false;  // a number is more likely a length or a position
  if (key_.empty()) return take(value, by_name, Evidence::none);
  const bool is_label = std::isupper(static_cast<uint8_t>(key_[0])) != 0 && has_lower_case(key_);
  return take(value, by_name, is_label ? Evidence::weak : strength_of(key_));
}

bool CallSecrets::take(const CallValue& value, Evidence by_name, Evidence by_key) {
  if (value.kind == Kind::other) return false;
  if (value.kind != Kind::string) by_key = Evidence::none;
  if (by_name != Evidence::none || by_key != Evidence::none) {
    if (known_ != nullptr && (by_name != Evidence::none || !respells(value.text, key_)))
      known_->add(value.text, std::max(by_name, by_key));
    return true;
  }
  if (value.kind != Kind::string || is_plain(value)) return false;
  if (known_ != nullptr) known_->add_from(value.text, value.is_cut);
  follows_key_ = is_key_of_secret(value.text);
  if (follows_key_) key_ = value.text;
  return false;
}

}  // namespace hotprobe::php::names

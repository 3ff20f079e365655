// Which values of a call are secrets. `trace` and `dump` both go by these rules.
#pragma once

#include <string>
#include <string_view>

#include "base/known_secrets.h"

namespace hotprobe::php::names {

// Of a parameter, or of a key of an array.
Evidence evidence_of_name(std::string_view name);
// Also by the names of the function and its class. `index` counts from 0.
Evidence evidence_of_parameter(std::string_view class_name, std::string_view function, size_t index,
                               std::string_view parameter);
// As in getPassword().
Evidence evidence_of_result(std::string_view function);

struct CallValue {
  enum class Kind : uint8_t { other, integer, string };
  Kind kind = Kind::other;
  std::string_view text;
  bool is_cut = false;
};

// Takes the values of one call in their order, because a string can be the key of what follows it:
// define("DB_PASSWORD", ...), or the result of getenv("DB_PASSWORD").
class CallSecrets {
 public:
  // It adds the secrets that it finds to `known`, unless that is null.
  explicit CallSecrets(KnownSecrets* known) : known_(known) {}

  // Both say whether the value must be hidden.
  bool take_argument(const CallValue& value, Evidence by_name);
  bool take_result(const CallValue& value, Evidence by_name);

 private:
  // `by_key` is none unless the value follows key_.
  bool take(const CallValue& value, Evidence by_name, Evidence by_key);

  KnownSecrets* known_;
  std::string key_;  // the latest
  bool follows_key_ = false;
};

}  // namespace hotprobe::php::names

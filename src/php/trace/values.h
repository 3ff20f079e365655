#pragma once

#include <string>
#include <string_view>

#include "base/known_secrets.h"

namespace hotprobe::php::trace {

// The values of a record as PHP would spell them: `3, "abc", array(2), Cart#7`. Any bytes give valid UTF-8.
// Passwords in URLs and connection strings are masked.
std::string render_values(std::string_view bytes);
// The same, with the known secrets masked too.
std::string render_masked(std::string_view bytes, const KnownSecrets& secrets);

// Finds the secrets among values, adds them to the known ones, and puts a mark in their place.
class SecretFilter {
 public:
  struct Filtered {
    std::string_view values;  // valid until the next call
    bool has_key = false;     // one of them names a secret, as in getenv("DB_PASSWORD")
  };

  explicit SecretFilter(KnownSecrets& secrets) : secrets_(secrets) {}

  // Bit N of `secret` stands for value N. The value after one that names a secret is one too.
  Filtered arguments(std::string_view values, uint32_t secret) { return filter(values, secret, false); }
  // Only a string counts: a number is more likely a length or a position.
  std::string_view result(std::string_view value, bool is_secret, bool had_key);
  // The first of the values is a secret.
  void add_first(std::string_view values);

 private:
  Filtered filter(std::string_view values, uint32_t secret, bool follows_key);

  KnownSecrets& secrets_;
  std::string buffer_;
};

}  // namespace hotprobe::php::trace

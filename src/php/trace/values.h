#pragma once

#include <span>
#include <string>
#include <string_view>

#include "php/names/secret_rules.h"

namespace hotprobe::php::trace {

// The values of a record as PHP would spell them: `3, "abc", array(2), Cart#7`. Any bytes give valid UTF-8.
// Passwords in URLs and connection strings are masked.
std::string render_values(std::string_view bytes);
// The same, with the known secrets masked too.
std::string render_masked(std::string_view bytes, const KnownSecrets& secrets);

// Finds the secrets among values, adds them to the known ones, and puts a mark in their place.
class SecretFilter {
 public:
  explicit SecretFilter(KnownSecrets& secrets) : secrets_(secrets) {}

  names::CallSecrets begin_call() { return names::CallSecrets(&secrets_); }
  // What these two return is valid until the next call.
  std::string_view arguments(std::string_view values, std::span<const Evidence> by_name,
                             names::CallSecrets& call);
  std::string_view result(std::string_view values, Evidence by_name, names::CallSecrets& call);
  std::string mask(std::string_view text) const { return secrets_.mask(text); }
  // The first of the values is a secret.
  void add_first(std::string_view values, Evidence evidence);

 private:
  std::string_view filter(std::string_view values, auto must_hide);

  KnownSecrets& secrets_;
  std::string buffer_;
};

}  // namespace hotprobe::php::trace

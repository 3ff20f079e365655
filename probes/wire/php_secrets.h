// A first sieve for the PHP extension. It passes every name that hotprobe takes for that of a secret, and
// some more; hotprobe then decides.
#pragma once

#include <initializer_list>
#include <string_view>

namespace hotprobe::wire::php {

inline bool may_name_a_secret(std::string_view name) {
  char letters[128];
  size_t size = 0;
  for (size_t at = 0; at < name.size() && size < sizeof letters; ++at) {
    const char lower = static_cast<char>(name[at] | 0x20);
    if (lower >= 'a' && lower <= 'z') letters[size++] = lower;
  }
  const std::string_view word(letters, size);
  if (name == "key" || name == "keys") return false;  // an index, and in every loop
  for (const std::string_view part : {"pass", "pw", "secret", "key", "token", "auth", "credential", "sess",
                                      "bearer", "cookie", "jwt", "otp", "pin", "salt", "sig", "cvv", "cvc"}) {
    if (word.find(part) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace hotprobe::wire::php

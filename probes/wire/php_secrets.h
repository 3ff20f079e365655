// What the PHP extension knows about the names of secrets.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace hotprobe::wire::php {

// The letters of a name in lower case, and where its words begin.
class Words {
 public:
  explicit Words(std::string_view name) {
    const auto at = [&](size_t index) { return index < name.size() ? name[index] : '\0'; };
    for (size_t index = 0; index < name.size() && !is_cut(); ++index) {
      if (!is_letter(at(index))) continue;
      const bool is_hump = !is_lower(at(index)) && (is_lower(at(index - 1)) || is_lower(at(index + 1)));
      begins_[size_] = is_hump || !is_letter(at(index - 1));
      letters_[size_++] = static_cast<char>(at(index) | 0x20);
    }
    begins_[size_] = true;
  }

  using List = std::initializer_list<std::string_view>;

  std::string_view letters() const { return {letters_, size_}; }
  bool is_cut() const { return size_ == kMaxLetters; }
  bool has_part(List parts) const { return has(parts, false, false); }
  bool has_ending(List endings) const { return has(endings, false, true); }
  bool has_word(List words) const { return has(words, true, true); }

 private:
  static constexpr size_t kMaxLetters = 128;

  static bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
  static bool is_letter(char c) { return is_lower(static_cast<char>(c | 0x20)); }

  bool has(List parts, bool must_begin, bool must_end) const {
    for (const std::string_view part : parts) {
      for (size_t at = letters().find(part); at < size_; at = letters().find(part, at + 1)) {
        if ((!must_begin || begins_[at]) && (!must_end || begins_[at + part.size()])) return true;
      }
    }
    return false;
  }

  char letters_[kMaxLetters] = {};
  bool begins_[kMaxLetters + 1] = {};
  size_t size_ = 0;
};

// A first sieve. It passes every name that hotprobe takes for that of a secret, and a few more; hotprobe then
// decides.
inline bool may_name_a_secret(std::string_view name) {
  const Words words(name);
  // At the start it is an index, unless the name is that of an option.
  const size_t key = words.letters().rfind("key");
  if (key != std::string_view::npos && (key > 0 || name[0] == '-')) return true;
  return words.is_cut() || words.has_ending({"pass"}) ||
         words.has_part({"passw", "passphrase", "passcode", "pwd", "secret", "token", "credential",
                         "authorization", "sessionid", "sessid"}) ||
         words.has_word({"pw", "auth", "bearer", "cookie", "cookies", "jwt", "otp", "pin", "salt", "sig",
                         "signature", "cvv", "cvc"});
}

// What is known of a value besides its name.
enum class Secrecy : uint8_t { unknown, certain, likely };

inline bool says_cryptography(std::string_view name) {
  const Words words(name);
  return words.has_part({"crypt", "cipher", "hmac", "jwt", "sodium", "openssl", "hkdf", "pbkdf", "paseto"}) ||
         words.has_word({"sign", "signed", "signer", "signing", "signature", "unsign", "seal", "unseal",
                         "aes", "rsa", "jws", "jwe", "hashinit"});
}

// A bare $key is an index, except in cryptography. A class of that trade can have both.
inline Secrecy secrecy_of_key(std::string_view class_name, std::string_view function,
                              std::string_view parameter) {
  const Words words(parameter);
  const std::string_view name = words.letters();
  if (name != "key" && name != "keys" && name != "keypair" && name != "keymaterial") return Secrecy::unknown;
  // The name of a closure or of an anonymous class goes on with a place.
  if (says_cryptography({function.data(), function.find('{') < function.size() ? 0 : function.size()}))
    return Secrecy::certain;
  if (const size_t place = class_name.find('@'); place < class_name.size())
    class_name.remove_suffix(class_name.size() - place);
  return says_cryptography(class_name) ? Secrecy::likely : Secrecy::unknown;
}

// The name of such a function is also that of its first argument: setPassword($value).
inline bool is_setter(std::string_view function) {
  return function.rfind("set", 0) == 0 || function.rfind("with", 0) == 0;
}

inline std::string_view without_namespace(std::string_view function) {
  function.remove_prefix(function.rfind('\\') + 1);
  return function;
}

}  // namespace hotprobe::wire::php

#include "base/encoding.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "base/text.h"

namespace hotprobe {

std::string base64(std::string_view bytes) {
  std::string out((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(out.data()), reinterpret_cast<const uint8_t*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return out;
}

std::string sha1_base64(std::string_view bytes) {
  // The host's configuration may name modules, which a static binary cannot load.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  if (SHA1(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
           reinterpret_cast<uint8_t*>(digest.data())) == nullptr)
    throw std::bad_alloc();
  return base64(digest);
}

std::string json_string(std::string_view text) {
  const auto is_printable = [](unsigned unit) { return unit >= 0x20 && unit < 0x7F; };
  const auto is_syntax = [](unsigned unit) { return unit == '"' || unit == '\\'; };
  std::string quoted = "\"";
  if (std::ranges::all_of(text, [&](uint8_t byte) { return is_printable(byte) && !is_syntax(byte); }))
    return quoted.append(text) + '"';
  for (const char16_t unit : utf16_from_utf8(text)) {
    if (is_syntax(unit)) quoted += '\\';
    if (is_printable(unit)) {
      quoted += static_cast<char>(unit);
    } else {
      quoted += fmt::format("\\u{:04x}", static_cast<unsigned>(unit));
    }
  }
  return quoted + '"';
}

}  // namespace hotprobe

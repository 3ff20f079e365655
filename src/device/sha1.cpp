#include "device/sha1.h"

#include <array>
#include <bit>
#include <cstdint>

#include "base/bytes.h"
#include "base/encoding.h"

namespace hotprobe::device {
namespace {

using State = std::array<uint32_t, 5>;

// FIPS 180-4, section 6.1.2.
void absorb_block(State& state, ByteReader& reader) {
  std::array<uint32_t, 80> words{};
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] = i < 16 ? std::byteswap(reader.read<uint32_t>())
                      : std::rotl(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
  }
  State round = state;
  for (size_t i = 0; i < words.size(); ++i) {
    const auto [a, b, c, d, e] = round;
    const uint32_t mixed = i < 20   ? ((b & c) | (~b & d)) + 0x5A827999
                           : i < 40 ? (b ^ c ^ d) + 0x6ED9EBA1
                           : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8F1BBCDC
                                    : (b ^ c ^ d) + 0xCA62C1D6;
    round = {std::rotl(a, 5) + mixed + e + words[i], a, std::rotl(b, 30), c, d};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += round[i];
}

}  // namespace

std::string sha1_base64(std::string_view message) {
  std::string padded = std::string(message) + '\x80';
  padded.append((120 - padded.size() % 64) % 64, '\0');
  append_raw(padded, std::byteswap(uint64_t{message.size()} * 8));
  State state{0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0};
  for (ByteReader reader(padded); !reader.at_end();) absorb_block(state, reader);

  std::string digest;
  for (const uint32_t word : state) append_raw(digest, std::byteswap(word));
  return base64(digest);
}

}  // namespace hotprobe::device

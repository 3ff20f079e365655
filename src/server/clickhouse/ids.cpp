#include "server/clickhouse/ids.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <bit>

namespace hotprobe::server::clickhouse {
namespace {

using Halves = std::array<uint64_t, 2>;

// The last step of SplitMix64: a bijection in which every bit moves every other.
uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
  value = (value ^ value >> 27) * 0x94D049BB133111EB;
  return value ^ value >> 31;
}

}  // namespace

uint64_t id_of(std::string_view bytes) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), hash.data());
  return std::bit_cast<std::array<uint64_t, 4>>(hash)[0];
}

uint64_t combine_ids(uint64_t first, uint64_t second) {
  return std::max<uint64_t>(1, scramble(scramble(first + 1) ^ second));
}

uint64_t high_half(const Digest& digest) {
  return std::bit_cast<Halves>(digest)[0];
}

uint64_t low_half(const Digest& digest) {
  return std::bit_cast<Halves>(digest)[1];
}

Digest digest_of_halves(uint64_t high, uint64_t low) {
  return std::bit_cast<Digest>(Halves{high, low});
}

}  // namespace hotprobe::server::clickhouse

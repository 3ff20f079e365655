#include "arch/snapshot.h"

#include <algorithm>
#include <cstring>

namespace hotprobe::arch {

void Memory::add(uint64_t address, std::string_view bytes) {
  if (pieces_.empty() || address > pieces_.back().address) pieces_.push_back({address, bytes});
}

std::string_view Memory::from(uint64_t address) const {
  const auto after = std::ranges::upper_bound(pieces_, address, {}, &Piece::address);
  if (after == pieces_.begin()) return {};
  const Piece& piece = after[-1];
  const uint64_t into = address - piece.address;
  return into < piece.bytes.size() ? piece.bytes.substr(into) : std::string_view();
}

std::optional<uint64_t> Memory::word(uint64_t address) const {
  const std::string_view bytes = from(address);
  if (bytes.size() < sizeof(uint64_t)) return std::nullopt;
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

}  // namespace hotprobe::arch

#include "dotnet/objects/debug_info.h"

#include "base/bytes.h"

namespace hotprobe::dotnet::objects {
namespace {

// The three highest values stand for the prologue, the epilogue and none.
constexpr uint32_t kIlBias = 3;

// Lowest bit first.
class BitReader {
 public:
  explicit BitReader(std::string_view bytes) : bytes_(bytes) {}
  bool ok() const { return position_ <= 8 * bytes_.size(); }
  void end_byte() { position_ = (position_ + 7) / 8 * 8; }

  uint32_t bits(uint32_t count) {
    uint32_t value = 0;
    for (uint32_t bit = 0; bit < count; ++bit, ++position_) {
      if (position_ / 8 < bytes_.size())
        value |= (static_cast<uint8_t>(bytes_[position_ / 8]) >> position_ % 8 & 1U) << bit;
    }
    return value;
  }

  // Three bits in each nibble, the highest first; the fourth says that more follow.
  uint32_t number() {
    uint32_t value = 0;
    for (uint32_t nibble = 8; nibble >= 8;) {
      nibble = bits(4);
      value = value << 3 | (nibble & 7);
    }
    return value;
  }

 private:
  std::string_view bytes_;
  size_t position_ = 0;
};

// Before .NET 11, a byte of flags tells what comes before the sizes.
std::string_view after_extras(std::string_view debug_info) {
  enum : uint8_t { kPatchpoints = 1, kRichInfo = 2 };
  ByteReader reader(debug_info);
  const auto flags = reader.read<uint8_t>();
  if ((flags & kPatchpoints) != 0) {
    reader.skip(8);
    reader.skip(20 + 4 * uint64_t{reader.read<uint32_t>()});
  }
  if ((flags & kRichInfo) != 0) reader.skip(reader.read<uint32_t>());
  return flags > (kPatchpoints | kRichInfo) ? "" : reader.rest();
}

}  // namespace

std::vector<IlMapEntry> decode_il_map(std::string_view debug_info, int major, uint32_t code_bytes) {
  BitReader reader(major < 11 ? after_extras(debug_info) : debug_info);
  // The sizes of the parts, of which the map is the first.
  uint32_t map_bytes = reader.number();
  int other_sizes = 1;
  if (major >= 11 ? map_bytes == 0 : map_bytes == UINT32_MAX) {
    map_bytes = reader.number();
    other_sizes = major >= 11 ? 5 : 2;
  }
  for (; other_sizes > 0; --other_sizes) reader.number();
  reader.end_byte();
  if (map_bytes == 0) return {};

  const uint32_t count = reader.number();
  const bool is_packed = major >= 10;
  const uint32_t step_bits = is_packed ? reader.number() + 1 : 0;
  const uint32_t il_bits = is_packed ? reader.number() + 1 : 0;
  if (step_bits > 32 || il_bits > 32) return {};
  if (is_packed) reader.end_byte();

  std::vector<IlMapEntry> map;
  for (uint64_t native_offset = 0; map.size() < count;) {
    if (is_packed) reader.bits(major >= 11 ? 3 : 2);  // the kind of place
    native_offset += is_packed ? reader.bits(step_bits) : reader.number();
    const uint32_t il_offset = (is_packed ? reader.bits(il_bits) : reader.number()) - kIlBias;
    if (!is_packed) reader.number();
    if (!reader.ok() || native_offset > code_bytes) return {};
    map.push_back({static_cast<uint32_t>(native_offset), il_offset});
  }
  return map;
}

}  // namespace hotprobe::dotnet::objects

#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

namespace hotprobe {

// Reads little-endian values from foreign bytes. A read past the end gives zeros and turns ok() false for
// good, so a parser can check once after a group of reads.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : bytes_(bytes) {}

  bool ok() const { return ok_; }
  size_t offset() const { return offset_; }
  size_t remaining() const { return bytes_.size() - offset_; }
  bool at_end() const { return remaining() == 0; }

  void invalidate() {
    ok_ = false;
    offset_ = bytes_.size();
  }

  void seek(uint64_t offset) {
    if (!ok_ || offset > bytes_.size()) return invalidate();
    offset_ = offset;
  }

  std::string_view bytes(uint64_t size) {
    if (size > remaining()) {
      invalidate();
      return {};
    }
    offset_ += size;
    return bytes_.substr(offset_ - size, size);
  }

  void skip(uint64_t size) { bytes(size); }
  std::string_view rest() { return bytes(remaining()); }

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  T read() {
    T value{};
    if (const std::string_view raw = bytes(sizeof(T)); !raw.empty())
      std::memcpy(&value, raw.data(), sizeof(T));
    return value;
  }

  uint64_t uleb128() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !at_end(); shift += 7) {
      const auto byte = static_cast<uint8_t>(bytes_[offset_++]);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    invalidate();
    return 0;
  }

  int64_t sleb128() {
    const size_t start = offset_;
    const uint64_t value = uleb128();
    const size_t bits = (offset_ - start) * 7;
    if (!ok_ || bits >= 64) return static_cast<int64_t>(value);
    return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
  }

  // A signed number with its sign in the lowest bit. It is given unsigned, so that sums wrap around.
  uint64_t zigzag() {
    const uint64_t value = uleb128();
    return value >> 1 ^ (0 - (value & 1));
  }

  // Up to a zero byte, which is consumed too.
  std::string_view c_string() {
    const std::string_view text = bytes(bytes_.substr(offset_).find('\0'));
    skip(1);
    return text;
  }

  std::u16string utf16(uint64_t units) {
    const std::string_view raw = bytes(units > remaining() ? UINT64_MAX : units * 2);
    std::u16string text(raw.size() / 2, u'\0');
    if (!raw.empty()) std::memcpy(text.data(), raw.data(), raw.size());
    return text;
  }

 private:
  std::string_view bytes_;
  size_t offset_ = 0;
  bool ok_ = true;
};

template <typename T>
  requires std::is_trivially_copyable_v<T>
void append_raw(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

inline void append_uleb128(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

inline void append_zigzag(std::string& out, uint64_t value) {
  append_uleb128(out, value << 1 ^ (0 - (value >> 63)));
}

}  // namespace hotprobe

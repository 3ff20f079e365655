// Columns of bytes as one zstd frame, and the digests that name things.
#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "server/store.h"

namespace hotprobe::server {

// Each column gets entropy tables of its own, which is most of what there is to gain.
Result<std::string> pack_columns(std::span<const std::string> columns);

class Columns {
 public:
  static Result<Columns> unpack(std::string_view blob, size_t count);

  ByteReader& operator[](size_t column) { return readers_[column]; }
  // Fails if any read went past the end of its column.
  Result<> check() const;

 private:
  std::vector<char> bytes_;
  std::vector<ByteReader> readers_;
};

// Of the columns together, without unpacking them.
uint64_t unpacked_size(std::string_view blob);

// With EBADMSG.
Failure damaged_blob();

inline void append_text(std::string& out, std::string_view text) {
  append_uleb128(out, text.size());
  out += text;
}
inline std::string_view read_text(ByteReader& in) {
  return in.bytes(in.uleb128());
}

// Half a SHA-256. The borders between the parts count.
Digest digest_of(std::initializer_list<std::string_view> parts);

inline std::string_view bytes_of(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

}  // namespace hotprobe::server

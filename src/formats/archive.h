// Streams a file that may be inside a zip or gzip archive, even one that is cut short.
#pragma once

#include <functional>
#include <vector>

#include "base/result.h"

namespace hotprobe::formats {

// Fewer bytes only at the end. They are valid until the next call.
using ReadAt = std::function<Result<std::string_view>(uint64_t offset, size_t size)>;
ReadAt memory_reader(std::string_view bytes);

// Returns whether it wants more.
using PieceHandler = std::function<Result<bool>(std::string_view piece)>;

inline bool is_zip(std::string_view bytes) {
  return bytes.starts_with("PK\x03\x04");
}

struct Member {
  enum class Packing : uint8_t { none, gzip, zip };
  Packing packing = Packing::none;
  std::string name;  // this and its position are those in a zip archive
  size_t index = 0;
};

// The files whose first bytes are wanted. A file that is no archive is its own only member.
Result<std::vector<Member>> find_members(const ReadAt& read,
                                         const std::function<bool(std::string_view start)>& is_wanted);

struct Progress {
  uint64_t offset = 0;  // after what was read
  bool complete = false;
};

// An archive that is cut short gives what it has.
Result<Progress> stream_member(const ReadAt& read, const Member& member, const PieceHandler& handle);

}  // namespace hotprobe::formats

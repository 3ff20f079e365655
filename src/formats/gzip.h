#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace hotprobe::formats {

inline bool is_gzip(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

// `level` goes from 1, the fastest, to 9.
Result<std::string> gzip(std::string_view bytes, int level = 1);

// Fails with E2BIG once more than `limit` bytes have come out.
Result<std::string> gunzip(std::string_view bytes, size_t limit);

}  // namespace hotprobe::formats

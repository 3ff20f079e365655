// How two hotprobe processes cut a stream into frames. A frame is its kind in one byte, its size in four,
// and that many bytes.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace hotprobe::framing {

struct Frame {
  char kind = 0;
  std::string bytes;
};

std::string encode(char kind, std::string_view bytes);

class Decoder {
 public:
  // Any other kind, or a larger frame, is an error. `kinds` must outlive it.
  Decoder(std::string_view kinds, size_t max_bytes) : kinds_(kinds), max_bytes_(max_bytes) {}

  void feed(std::string_view bytes);
  // Nothing until a frame is whole.
  Result<std::optional<Frame>> next();

 private:
  std::string_view kinds_;
  size_t max_bytes_;
  std::string buffer_;
  size_t taken_ = 0;
};

}  // namespace hotprobe::framing

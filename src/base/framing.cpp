#include "base/framing.h"

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::framing {

std::string encode(char kind, std::string_view bytes) {
  std::string encoded(1, kind);
  append_raw(encoded, static_cast<uint32_t>(bytes.size()));
  encoded += bytes;
  return encoded;
}

void Decoder::feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(taken_, 0));
  buffer_ += bytes;
}

Result<std::optional<Frame>> Decoder::next() {
  const std::string_view rest = std::string_view(buffer_).substr(taken_);
  ByteReader reader(rest);
  Frame frame{reader.read<char>()};
  const auto size = reader.read<uint32_t>();
  if (!reader.ok()) return std::nullopt;
  if (!kinds_.contains(frame.kind) || size > max_bytes_) {
    return fail("the other side does not speak hotprobe's protocol: it sent '{}'",
                printable(rest.substr(0, 80)));
  }
  frame.bytes = reader.bytes(size);
  if (!reader.ok()) return std::nullopt;
  taken_ += reader.offset();
  // The agent has a decoder for each worker, and must not keep the room of each one's largest frame.
  if (taken_ == buffer_.size()) {
    feed({});
    buffer_.shrink_to_fit();
  }
  return frame;
}

}  // namespace hotprobe::framing

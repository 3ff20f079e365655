#include "kube/frames.h"

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::kube {
namespace {

constexpr std::string_view kKinds = "hiwscomfx";
constexpr size_t kHeaderBytes = 5;

}  // namespace

std::string encode_frames(FrameKind kind, std::string_view bytes) {
  std::string encoded;
  do {
    const std::string_view part = bytes.substr(0, kMostFrameBytes);
    encoded += static_cast<char>(kind);
    for (size_t shift = 0; shift < 32; shift += 8) encoded += static_cast<char>(part.size() >> shift);
    encoded += part;
    bytes.remove_prefix(part.size());
  } while (!bytes.empty());
  return encoded;
}

void FrameDecoder::add(std::string_view bytes) {
  buffer_.erase(0, std::exchange(taken_, 0));
  buffer_ += bytes;
}

Result<std::optional<Frame>> FrameDecoder::next() {
  const std::string_view rest = std::string_view(buffer_).substr(taken_);
  if (rest.size() < kHeaderBytes) return std::nullopt;
  const auto size = ByteReader(rest.substr(1)).read<uint32_t>();
  if (!kKinds.contains(rest.front()) || size > kMostFrameBytes) {
    return fail("the other side does not speak hotprobe's protocol: it sent '{}'",
                printable(rest.substr(0, 80)));
  }
  if (rest.size() < kHeaderBytes + size) return std::nullopt;
  taken_ += kHeaderBytes + size;
  return Frame{static_cast<FrameKind>(rest.front()), std::string(rest.substr(kHeaderBytes, size))};
}

}  // namespace hotprobe::kube

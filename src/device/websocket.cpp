#include "device/websocket.h"

#include <algorithm>
#include <bit>
#include <map>

#include "base/bytes.h"
#include "base/encoding.h"
#include "base/text.h"

namespace hotprobe::device {
namespace {

enum Opcode : uint8_t { kContinuation = 0, kText = 1, kBinary = 2, kClose = 8, kPing = 9, kPong = 10 };
constexpr uint8_t kFinal = 0x80;
constexpr uint8_t kMasked = 0x80;
constexpr uint8_t kLength16 = 126;
constexpr uint8_t kLength64 = 127;
constexpr size_t kMaskBytes = 4;

std::string frame(Opcode opcode, std::string_view payload) {
  std::string bytes(1, static_cast<char>(kFinal | opcode));
  if (payload.size() < kLength16) {
    bytes += static_cast<char>(payload.size());
  } else if (payload.size() <= UINT16_MAX) {
    bytes += static_cast<char>(kLength16);
    append_raw(bytes, std::byteswap(static_cast<uint16_t>(payload.size())));
  } else {
    bytes += static_cast<char>(kLength64);
    append_raw(bytes, std::byteswap(uint64_t{payload.size()}));
  }
  return bytes.append(payload);
}

uint8_t opcode_of(std::string_view header) {
  return header[0] & 0x0F;
}

}  // namespace

Result<std::string> accept_upgrade(std::string_view request, std::string_view path) {
  std::string_view first_line = take_until(request, '\n');
  if (take_word(first_line) != "GET") return fail("it sent something that is not a WebSocket request");
  std::string_view target = take_word(first_line);
  if (target = take_until(target, '?'); target != path)
    return fail("it asked for the path '{}', not '{}'", target.substr(0, 100), path);

  std::map<std::string, std::string_view> headers;
  while (!request.empty()) {
    std::string_view line = take_until(request, '\n');
    const std::string name = to_lower(take_until(line, ':'));
    headers[name] = trim(line);
  }
  const std::string key(headers["sec-websocket-key"]);
  if (to_lower(headers["upgrade"]) != "websocket" || key.empty())
    return fail("it sent a plain HTTP request, not one for a WebSocket");
  if (headers["sec-websocket-version"] != "13") return fail("it does not speak version 13 of WebSocket");
  return fmt::format(
      "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
      "Sec-WebSocket-Accept: {}\r\n\r\n",
      sha1_base64(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
}

std::string binary_frame(std::string_view payload) {
  return frame(kBinary, payload);
}

std::string close_frame() {
  return frame(kClose, "\x03\xE8");  // 1000, a normal end
}

size_t FrameDecoder::header_size() const {
  if (header_.size() < 2) return 2;
  const uint8_t length = header_[1] & 0x7F;
  const size_t mask = (header_[1] & kMasked) != 0 ? kMaskBytes : 0;
  return 2 + (length == kLength16 ? 2 : length == kLength64 ? 8 : 0) + mask;
}

Result<> FrameDecoder::begin_frame() {
  ByteReader reader(header_);
  const auto flags = reader.read<uint8_t>();
  const auto size = reader.read<uint8_t>();
  if ((flags & 0x70) != 0) return fail("a WebSocket frame uses an extension that was not agreed");
  if ((size & kMasked) == 0) return fail("a WebSocket frame is not masked");
  length_ = size & 0x7F;
  if (length_ >= kLength16) {
    length_ = length_ == kLength16 ? std::byteswap(reader.read<uint16_t>())
                                   : std::byteswap(reader.read<uint64_t>());
  }

  const uint8_t opcode = opcode_of(header_);
  const bool last = (flags & kFinal) != 0;
  if (opcode == kText) return fail("a WebSocket message is text, and a runtime sends only binary ones");
  if (opcode == kBinary || opcode == kContinuation) {
    if (in_message_ != (opcode == kContinuation)) return fail("WebSocket fragments are out of order");
    in_message_ = !last;
  } else if (opcode < kClose || opcode > kPong) {
    return fail("a WebSocket frame has the unknown opcode {}", opcode);
  } else if (!last || length_ >= kLength16) {
    return fail("a WebSocket control frame is too long");
  }
  taken_ = 0;
  in_payload_ = true;
  return {};
}

void FrameDecoder::end_frame(std::string& replies) {
  if (opcode_of(header_) == kPing) replies += frame(kPong, control_);
  closed_ = opcode_of(header_) == kClose;
  header_.clear();
  control_.clear();
  in_payload_ = false;
}

Result<> FrameDecoder::feed(std::string_view bytes, std::string& data, std::string& replies) {
  while (!bytes.empty() && !closed_) {
    if (in_payload_) {
      std::string& out = opcode_of(header_) >= kClose ? control_ : data;
      const size_t size = std::min<uint64_t>(bytes.size(), length_ - taken_);
      const char* mask = header_.data() + header_.size() - kMaskBytes;
      out.append(bytes.substr(0, size));
      char* added = out.data() + out.size() - size;
      for (size_t i = 0; i < size; ++i) added[i] ^= mask[(taken_ + i) % kMaskBytes];
      taken_ += size;
      bytes.remove_prefix(size);
    } else {
      header_ += bytes.front();
      bytes.remove_prefix(1);
      if (header_.size() >= header_size()) HP_CHECK(begin_frame());
    }
    if (in_payload_ && taken_ == length_) end_frame(replies);
  }
  return {};
}

}  // namespace hotprobe::device

#include "agent/message.h"

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::agent {
namespace {

constexpr size_t kMaxFields = 1024;

}  // namespace

std::string encode_message(const Message& message) {
  uint64_t size = 0;
  for (const std::string& field : message) size += sizeof(uint32_t) + field.size();
  std::string bytes;
  bytes.reserve(sizeof size + size);
  append_raw(bytes, size);
  for (const std::string& field : message) {
    append_raw(bytes, static_cast<uint32_t>(field.size()));
    bytes += field;
  }
  return bytes;
}

Result<std::optional<Message>> MessageReader::next() {
  ByteReader stream(buffer_);
  const auto size = stream.read<uint64_t>();
  if (size > kMaxMessageBytes) return fail("a message is larger than {}", format_bytes(kMaxMessageBytes));
  ByteReader fields(stream.bytes(size));
  if (!stream.ok()) return std::nullopt;
  Message message;
  while (!fields.at_end() && message.size() < kMaxFields)
    message.emplace_back(fields.bytes(fields.read<uint32_t>()));
  if (!fields.ok() || !fields.at_end() || message.empty()) return fail("a message is malformed");
  buffer_.erase(0, stream.offset());
  if (buffer_.empty()) buffer_.shrink_to_fit();
  return message;
}

}  // namespace hotprobe::agent

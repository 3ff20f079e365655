#include "agent/message.h"

#include "base/bytes.h"

namespace hotprobe::agent {
namespace {

constexpr size_t kMaxFields = 1024;

}  // namespace

std::string encode_fields(const Message& message) {
  std::string bytes;
  for (const std::string& field : message) {
    append_raw(bytes, static_cast<uint32_t>(field.size()));
    bytes += field;
  }
  return bytes;
}

Result<Message> decode_fields(std::string_view bytes) {
  ByteReader fields(bytes);
  Message message;
  while (!fields.at_end() && message.size() < kMaxFields)
    message.emplace_back(fields.bytes(fields.read<uint32_t>()));
  if (!fields.ok() || !fields.at_end() || message.empty()) return fail("a message is malformed");
  return message;
}

}  // namespace hotprobe::agent

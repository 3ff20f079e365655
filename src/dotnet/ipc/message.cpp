#include "dotnet/ipc/message.h"

#include "base/bytes.h"
#include "base/fd.h"
#include "base/text.h"

namespace hotprobe::dotnet::ipc {
namespace {

constexpr std::string_view kMagic{"DOTNET_IPC_V1\0", 14};
constexpr uint8_t kReplySet = 0xFF;
constexpr uint8_t kReplyOk = 0x00;
constexpr uint32_t kGeneralFailure = 0x80004005;
constexpr CommandId kAttachProfiler{0x03, 0x01};

}  // namespace

void append_string(std::string& payload, std::string_view utf8) {
  const std::u16string units = utf16_from_utf8(utf8);
  const size_t count = units.empty() ? 0 : units.size() + 1;
  append_raw(payload, static_cast<uint32_t>(count));
  payload.append(reinterpret_cast<const char*>(units.c_str()), count * sizeof(char16_t));
}

Result<std::string> encode_request(CommandId command, std::string_view payload) {
  if (payload.size() > UINT16_MAX - kHeaderBytes)
    return fail("a diagnostics request cannot pass 65,535 bytes");
  std::string message(kMagic);
  append_raw(message, static_cast<uint16_t>(kHeaderBytes + payload.size()));
  append_raw(message, command);
  append_raw(message, uint16_t{0});
  return message.append(payload);
}

Result<size_t> parse_reply_header(std::string_view header) {
  ByteReader reader(header);
  const std::string_view magic = reader.bytes(kMagic.size());
  const auto size = reader.read<uint16_t>();
  const auto command = reader.read<CommandId>();
  reader.skip(2);
  if (!reader.ok() || magic != kMagic || size < kHeaderBytes || command.set != kReplySet) {
    return fail("the answer is not in the .NET diagnostics protocol");
  }
  return size - kHeaderBytes;
}

Result<Reply> parse_reply(std::string_view message) {
  HP_TRY(const size_t size, parse_reply_header(message));
  if (message.size() != kHeaderBytes + size) return fail("the runtime's answer is cut");
  const std::string_view payload = message.substr(kHeaderBytes);
  if (static_cast<uint8_t>(message[kMagic.size() + 3]) == kReplyOk)
    return Reply{.payload = std::string(payload)};
  const auto error = ByteReader(payload).read<uint32_t>();
  return Reply{.error = error != 0 ? error : kGeneralFailure};
}

Result<Reply> exchange(int socket, CommandId command, std::string_view payload, Deadline deadline) {
  HP_TRY(const std::string request, encode_request(command, payload));
  HP_CHECK(send_all(socket, request, deadline));
  HP_TRY(const std::string header, receive_exactly(socket, kHeaderBytes, deadline));
  HP_TRY(const size_t size, parse_reply_header(header));
  HP_TRY(const std::string body, receive_exactly(socket, size, deadline));
  return parse_reply(header + body);
}

Result<uint32_t> attach_profiler(int socket, const std::array<uint8_t, 16>& class_id,
                                 std::string_view library_path, std::string_view client_data,
                                 Deadline deadline) {
  std::string payload;
  append_raw(payload, static_cast<uint32_t>(deadline.remaining_ns() / kMillisecond));
  append_raw(payload, class_id);
  append_string(payload, library_path);
  append_raw(payload, static_cast<uint32_t>(client_data.size()));
  payload += client_data;
  HP_TRY(const Reply reply, exchange(socket, kAttachProfiler, payload, deadline));
  return reply.error != 0 ? reply.error : ByteReader(reply.payload).read<uint32_t>();
}

}  // namespace hotprobe::dotnet::ipc

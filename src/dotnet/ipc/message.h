// Framing of the .NET diagnostics protocol: one request and one reply on each connection.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/result.h"

namespace hotprobe::dotnet::ipc {

struct CommandId {
  uint8_t set;
  uint8_t id;
};

constexpr size_t kHeaderBytes = 20;
constexpr uint32_t kUnknownCommand = 0x80131385;

struct Reply {
  uint32_t error = 0;  // an HRESULT, if the runtime refused
  std::string payload;
};

void append_string(std::string& payload, std::string_view utf8);
Result<std::string> encode_request(CommandId command, std::string_view payload);

// The size of what follows this header.
Result<size_t> parse_reply_header(std::string_view header);
Result<Reply> parse_reply(std::string_view message);

// Reads no further than the reply, so a stream that follows it stays in the socket. ETIMEDOUT at the
// deadline.
Result<Reply> exchange(int socket, CommandId command, std::string_view payload, Deadline deadline);

// Returns the runtime's HRESULT; 0 means attached.
Result<uint32_t> attach_profiler(int socket, const std::array<uint8_t, 16>& class_id,
                                 std::string_view library_path, std::string_view client_data,
                                 Deadline deadline);

}  // namespace hotprobe::dotnet::ipc

// The server's half of RFC 6455, for a runtime in a browser. Its messages are one stream of bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace hotprobe::device {

constexpr size_t kLongestUpgradeRequest = 16 << 10;
constexpr std::string_view kUpgradeRefusal =
    "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Length: 0\r\nSec-WebSocket-Version: 13\r\n\r\n";

// The response to an HTTP request, given up to its blank line, that asks for a WebSocket at `path`.
Result<std::string> accept_upgrade(std::string_view request, std::string_view path);

std::string binary_frame(std::string_view payload);
std::string close_frame();

// Takes a client's bytes in pieces of any size, and holds at most one control frame.
class FrameDecoder {
 public:
  // Appends payload to `data`, and the frames that must be sent back to `replies`.
  Result<> feed(std::string_view bytes, std::string& data, std::string& replies);
  bool closed() const { return closed_; }

 private:
  size_t header_size() const;
  Result<> begin_frame();
  void end_frame(std::string& replies);

  std::string header_;  // its last four bytes are the mask
  std::string control_;
  uint64_t length_ = 0;
  uint64_t taken_ = 0;
  bool in_payload_ = false;
  bool in_message_ = false;
  bool closed_ = false;
};

}  // namespace hotprobe::device

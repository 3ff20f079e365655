// Addresses as users type them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace hotprobe::device {

struct TcpAddress {
  std::string host = "127.0.0.1";  // "*" is every interface
  uint16_t port = 0;               // 0 is any free one

  std::string text() const;
  bool operator==(const TcpAddress&) const = default;
};

struct WebSocketAddress {
  TcpAddress tcp;
  std::string path = "/";

  std::string text() const { return "ws://" + tcp.text() + path; }
  bool operator==(const WebSocketAddress&) const = default;
};

// HOST:PORT, [IPV6]:PORT, *:PORT, :PORT or PORT, with or without tcp://. The host defaults to loopback.
Result<TcpAddress> parse_tcp_address(std::string_view text);

// ws://HOST:PORT/PATH
Result<WebSocketAddress> parse_websocket_address(std::string_view text);

}  // namespace hotprobe::device

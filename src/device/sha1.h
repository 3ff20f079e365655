#pragma once

#include <string>
#include <string_view>

namespace hotprobe::device {

// The digest in base64, as the WebSocket handshake wants it. It guards nothing there, and having it here
// keeps the router free of a TLS library.
std::string sha1_base64(std::string_view message);

}  // namespace hotprobe::device

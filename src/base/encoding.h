// Bytes and text in the spellings that other programs read.
#pragma once

#include <string>
#include <string_view>

namespace hotprobe {

std::string base64(std::string_view bytes);
// A name for the bytes, as the WebSocket handshake wants it. It is too weak to guard anything.
std::string sha1_base64(std::string_view bytes);

// With the quotes, and in ASCII, so that it cannot steer a terminal. Invalid UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);

}  // namespace hotprobe

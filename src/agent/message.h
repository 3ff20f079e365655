// What the agent and its child processes say to each other, and what a spool file holds: a list of byte
// strings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace hotprobe::agent {

using Message = std::vector<std::string>;

constexpr size_t kMaxMessageBytes = size_t{16} << 20;

// Each field is its size in four bytes, and then its bytes.
std::string encode_fields(const Message& message);
Result<Message> decode_fields(std::string_view bytes);

}  // namespace hotprobe::agent

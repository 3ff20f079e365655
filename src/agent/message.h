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

std::string encode_message(const Message& message);

// Cuts a stream into messages. A child has read a target's bytes, so what it sends is checked too.
class MessageReader {
 public:
  void feed(std::string_view bytes) { buffer_ += bytes; }
  // Nothing until a whole one has come.
  Result<std::optional<Message>> next();

 private:
  std::string buffer_;
};

}  // namespace hotprobe::agent

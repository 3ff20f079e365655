// What the agent and its child processes say to each other, and what a spool file holds: a list of byte
// strings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/framing.h"

namespace hotprobe::agent {

using Message = std::vector<std::string>;

constexpr size_t kMaxMessageBytes = size_t{16} << 20;

// Each field is its size in four bytes, and then its bytes.
std::string encode_fields(const Message& message);
Result<Message> decode_fields(std::string_view bytes);

// On a stream, a message is one frame.
constexpr std::string_view kMessageFrameKind = "m";
std::string encode_message(const Message& message);

// A child has read a target's bytes, so what it sends is checked too.
class MessageReader {
 public:
  void feed(std::string_view bytes) { frames_.feed(bytes); }
  // Nothing until a whole one has come.
  Result<std::optional<Message>> next();

 private:
  framing::Decoder frames_{kMessageFrameKind, kMaxMessageBytes};
};

}  // namespace hotprobe::agent

// Parses one HTTP/1 message. Boost Beast stays behind this header, because it is slow to compile.
#pragma once

#include <memory>

#include "net/http.h"

namespace hotprobe::net {

constexpr size_t kMaxHeadBytes = 64 << 10;

struct MessageHead {
  std::string method;
  std::string target;
  int status = 0;
  Fields headers;
  std::optional<uint64_t> content_length;
  bool keep_alive = false;
};

class MessageParser {
 public:
  enum class Kind : uint8_t { request, response };
  static std::unique_ptr<MessageParser> create(Kind kind);
  virtual ~MessageParser() = default;

  // Removes from `input` what it can use, and appends the bytes of the body to `body`. It stops after the
  // head, and at the end of the message. A head that is too large fails with E2BIG.
  virtual Result<> feed(std::string& input, std::string& body) = 0;
  // The peer has closed, which ends a body of unknown length and is an error otherwise.
  virtual Result<> feed_end() = 0;

  virtual bool has_head() const = 0;
  virtual bool is_done() const = 0;
  virtual MessageHead& head() = 0;
};

std::string reason_phrase(int status);

}  // namespace hotprobe::net

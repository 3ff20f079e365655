// What the router understands of the bytes that it passes on unchanged.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace hotprobe::device {

// How many more bytes make a tool's request whole. Fails as soon as they cannot be one.
Result<size_t> missing_from_request(std::string_view received);

// Follows the runtime's answer to one request.
class ExchangeWatch {
 public:
  explicit ExchangeWatch(std::string_view request);
  void saw(std::string_view bytes);

  uint64_t bytes() const { return bytes_; }
  // If the request started a trace.
  std::optional<uint64_t> session() const;
  // What is wrong with the answer, if it ends here.
  std::optional<std::string> flaw() const;

 private:
  bool starts_trace_ = false;
  std::string head_;
  std::string tail_;
  uint64_t bytes_ = 0;
};

}  // namespace hotprobe::device

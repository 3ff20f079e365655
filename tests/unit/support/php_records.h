// Writes records as the PHP extension does.
#pragma once

#include <vector>

#include "base/bytes.h"
#include "wire/php_trace.h"

namespace hotprobe::testing::php_records {

namespace wire = hotprobe::wire::php;

constexpr uint64_t kSession = 77;

template <typename... Parts>
std::string raw(const Parts&... parts) {
  std::string out;
  (append_raw(out, parts), ...);
  return out;
}

inline std::string text(const std::string& content) {
  return raw(static_cast<uint16_t>(content.size())) + content;
}

inline std::string string_value(const std::string& content, wire::Tag tag = wire::Tag::string) {
  return raw(tag, static_cast<uint32_t>(content.size())) + content.substr(0, wire::kMaxValueBytes);
}

inline std::string record(wire::Type type, std::string bytes, uint8_t detail = 0) {
  bytes.resize((bytes.size() + 7) / 8 * 8);
  return bytes.replace(0, sizeof(wire::Record),
                       raw(wire::Record{static_cast<uint16_t>(bytes.size()), type, detail}));
}

inline std::string begin(uint64_t session = kSession) {
  return record(wire::Type::request_begin, raw(wire::RequestBegin{{}, 0, session, 0, 1000}) + text("GET") +
                                               text("/cart") + text("index.php"));
}

inline std::string define(uint32_t slot, const std::string& class_name, const std::string& name) {
  return record(wire::Type::function,
                raw(wire::Definition{{}, slot}) + text(class_name) + text(name) + text("a.php"));
}

inline std::string parameters(uint32_t slot, std::vector<std::string> names) {
  std::string bytes = raw(wire::Definition{{}, slot});
  names.resize(wire::kMaxArguments);
  for (const std::string& name : names) bytes += text(name);
  return record(wire::Type::parameters, bytes);
}

inline std::string named_value(const std::string& name, const std::string& value, bool is_marked = false) {
  return record(wire::Type::named_value, raw(wire::Record{}) + text(name) + value, is_marked ? 1 : 0);
}

inline std::string enter(uint16_t slot, int64_t time_ns, const std::string& values = "") {
  return record(
      wire::Type::enter,
      raw(wire::Enter{{}, slot, wire::kNoFile, 0, 0, static_cast<uint16_t>(values.size()), time_ns}) +
          values);
}

inline std::string leave(int64_t time_ns, int64_t self_ns, const std::string& values = "",
                         wire::Outcome outcome = wire::Outcome::returned) {
  return record(wire::Type::exit,
                raw(wire::Exit{{}, static_cast<uint32_t>(values.size()), time_ns, self_ns}) + values,
                static_cast<uint8_t>(outcome));
}

}  // namespace hotprobe::testing::php_records

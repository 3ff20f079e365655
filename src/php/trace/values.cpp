#include "php/trace/values.h"

#include <fmt/core.h>

#include <cmath>

#include "base/bytes.h"
#include "base/text.h"
#include "wire/php_trace.h"

namespace hotprobe::php::trace {
namespace {

using wire::php::Tag;

struct Text {
  std::string_view start;
  uint32_t full_bytes = 0;
  bool is_cut() const { return start.size() < full_bytes; }
};

Text read_string(ByteReader& reader) {
  const auto full_bytes = reader.read<uint32_t>();
  Text text{reader.bytes(std::min(full_bytes, wire::php::kMaxValueBytes)), full_bytes};
  if (!text.is_cut()) return text;
  // The cut may have split a character.
  for (size_t back = 1; back <= 3 && back <= text.start.size(); ++back) {
    const auto byte = static_cast<uint8_t>(text.start[text.start.size() - back]);
    if (byte >= 0xC0) text.start.remove_suffix(back);
    if (byte < 0x80 || byte >= 0xC0) break;
  }
  return text;
}

std::string name(ByteReader& reader) {
  const Text text = read_string(reader);
  return printable(text.start) + (text.is_cut() ? "..." : "");
}

std::string quoted(const Text& text) {
  std::string escaped;
  for (const char c : text.start) {
    switch (c) {
      case '"':
        escaped += "\\\"";
        break;
      case '\\':
        escaped += "\\\\";
        break;
      case '\n':
        escaped += "\\n";
        break;
      case '\r':
        escaped += "\\r";
        break;
      case '\t':
        escaped += "\\t";
        break;
      default:
        escaped += c;
    }
  }
  escaped = '"' + printable(escaped) + '"';
  return text.is_cut() ? fmt::format("{}...({} bytes)", escaped, text.full_bytes) : escaped;
}

std::string real(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INF" : "INF";
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string render_one(Tag tag, ByteReader& reader) {
  switch (tag) {
    case Tag::omitted:
      return "[default]";
    case Tag::null:
      return "null";
    case Tag::no:
      return "false";
    case Tag::yes:
      return "true";
    case Tag::integer:
      return std::to_string(reader.read<int64_t>());
    case Tag::real:
      return real(reader.read<double>());
    case Tag::string:
      return quoted(read_string(reader));
    case Tag::array:
      return fmt::format("array({})", reader.read<uint32_t>());
    case Tag::object: {
      const std::string type = name(reader);
      return fmt::format("{}#{}", type, reader.read<uint32_t>());
    }
    case Tag::enum_case: {
      const std::string type = name(reader);
      return type + "::" + name(reader);
    }
    case Tag::resource:
      return fmt::format("resource#{}", reader.read<uint32_t>());
    case Tag::hidden:
      return "[hidden]";
    case Tag::more:
      return fmt::format("[{} more]", reader.read<uint32_t>());
    case Tag::label:
      return name(reader);
  }
  reader.invalidate();
  return "";
}

}  // namespace

std::string render_values(std::string_view bytes) {
  ByteReader reader(bytes);
  std::string text;
  for (std::string_view separator; !reader.at_end();) {
    const auto tag = reader.read<Tag>();
    const std::string value = render_one(tag, reader);
    text += separator;
    text += reader.ok() ? value : "[unreadable]";
    separator = tag == Tag::label ? ": " : ", ";
  }
  return text;
}

}  // namespace hotprobe::php::trace

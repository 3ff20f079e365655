#include "php/trace/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/bytes.h"
#include "base/secrets.h"
#include "base/text.h"
#include "wire/php_trace.h"

namespace hotprobe::php::trace {
namespace {

using wire::php::Tag;

constexpr std::string_view kHidden = "[hidden]";
const KnownSecrets kNoSecrets;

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

struct Value {
  Tag tag = Tag::omitted;
  Text text;
  Text case_name;
  int64_t number = 0;
  double real = 0;
};

Value read_value(ByteReader& reader) {
  Value value{reader.read<Tag>()};
  switch (value.tag) {
    case Tag::omitted:
    case Tag::null:
    case Tag::no:
    case Tag::yes:
    case Tag::hidden:
      return value;
    case Tag::integer:
      value.number = reader.read<int64_t>();
      return value;
    case Tag::real:
      value.real = reader.read<double>();
      return value;
    case Tag::string:
    case Tag::label:
      value.text = read_string(reader);
      return value;
    case Tag::enum_case:
      value.text = read_string(reader);
      value.case_name = read_string(reader);
      return value;
    case Tag::object:
      value.text = read_string(reader);
      [[fallthrough]];
    case Tag::array:
    case Tag::resource:
    case Tag::more:
      value.number = reader.read<uint32_t>();
      return value;
  }
  reader.invalidate();
  return value;
}

std::string name(const Text& text) {
  return printable(text.start) + (text.is_cut() ? "..." : "");
}

std::string quoted(const Text& text, const KnownSecrets& secrets) {
  const std::string masked = secrets.mask(text.start, text.is_cut());
  if (masked == kMasked && text.start != kMasked) return std::string(kHidden);
  std::string escaped;
  for (const char c : masked) {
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

std::string integer(int64_t value, const KnownSecrets& secrets) {
  std::string text = std::to_string(value);
  return secrets.contains(text) ? std::string(kHidden) : text;
}

std::string render(const Value& value, const KnownSecrets& secrets) {
  switch (value.tag) {
    case Tag::omitted:
      return "[default]";
    case Tag::null:
      return "null";
    case Tag::no:
      return "false";
    case Tag::yes:
      return "true";
    case Tag::integer:
      return integer(value.number, secrets);
    case Tag::real:
      return real(value.real);
    case Tag::string:
      return quoted(value.text, secrets);
    case Tag::array:
      return fmt::format("array({})", value.number);
    case Tag::object:
      return fmt::format("{}#{}", name(value.text), value.number);
    case Tag::enum_case:
      return name(value.text) + "::" + name(value.case_name);
    case Tag::resource:
      return fmt::format("resource#{}", value.number);
    case Tag::hidden:
      return std::string(kHidden);
    case Tag::more:
      return fmt::format("[{} more]", value.number);
    case Tag::label:
      return name(value.text);
  }
  return "";
}

std::string text_of(const Value& value) {
  return value.tag == Tag::integer ? std::to_string(value.number) : std::string(value.text.start);
}

}  // namespace

std::string render_masked(std::string_view bytes, const KnownSecrets& secrets) {
  ByteReader reader(bytes);
  std::string text;
  for (std::string_view separator; !reader.at_end();) {
    const Value value = read_value(reader);
    text += separator;
    text += reader.ok() ? render(value, secrets) : "[unreadable]";
    separator = value.tag == Tag::label ? ": " : ", ";
  }
  return text;
}

std::string render_values(std::string_view bytes) {
  return render_masked(bytes, kNoSecrets);
}

void SecretFilter::add_first(std::string_view values, Evidence evidence) {
  ByteReader reader(values);
  secrets_.add(text_of(read_value(reader)), evidence);
}

std::string_view SecretFilter::filter(std::string_view values, auto must_hide) {
  using Kind = names::CallValue::Kind;
  buffer_.clear();
  size_t copied = 0;
  size_t index = 0;
  for (ByteReader reader(values); !reader.at_end(); ++index) {
    const size_t start = reader.offset();
    const Value value = read_value(reader);
    const std::string digits = value.tag == Tag::integer ? text_of(value) : "";
    names::CallValue plain;
    if (value.tag == Tag::integer) plain = {Kind::integer, digits};
    if (value.tag == Tag::string) plain = {Kind::string, value.text.start, value.text.is_cut()};
    if (!must_hide(plain, index)) continue;
    buffer_.append(values.substr(copied, start - copied));
    append_raw(buffer_, Tag::hidden);
    copied = reader.offset();
  }
  return copied == 0 ? values : std::string_view(buffer_.append(values.substr(copied)));
}

std::string_view SecretFilter::arguments(std::string_view values, std::span<const Evidence> by_name,
                                         names::CallSecrets& call) {
  return filter(values, [&](const names::CallValue& value, size_t index) {
    return call.take_argument(value, index < by_name.size() ? by_name[index] : Evidence::none);
  });
}

std::string_view SecretFilter::result(std::string_view values, Evidence by_name, names::CallSecrets& call) {
  // The message of an exception, which comes second, is no result.
  return filter(values, [&](const names::CallValue& value, size_t index) {
    return index == 0 ? call.take_result(value, by_name) : begin_call().take_argument(value, Evidence::none);
  });
}

}  // namespace hotprobe::php::trace

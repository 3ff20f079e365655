#include "php/trace/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/bytes.h"
#include "base/secrets.h"
#include "base/text.h"
#include "wire/php_secrets.h"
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

// Such as "DB_PASSWORD", "app.key" or ":token", but no sentence or path.
bool is_key_of_secret(const Value& value) {
  constexpr size_t kLongestKey = 64;
  const std::string_view text = value.text.start;
  const auto fits = [](uint8_t c) { return std::isalnum(c) != 0 || std::string_view("_-.:").contains(c); };
  return value.tag == Tag::string && text.size() <= kLongestKey && std::ranges::all_of(text, fits) &&
         wire::php::may_name_a_secret(text) && names_a_secret(text);
}

// Neither such a key, nor a text with a secret in it. Programs pass the same strings again and again, and
// examining each anew would take longer than the call did.
bool is_plain(const Value& value) {
  static std::array<size_t, 4096> plain_hashes{};
  const Text& text = value.text;
  const size_t hash = std::hash<std::string_view>()(text.start) + (text.is_cut() ? 1 : 0);
  size_t& known = plain_hashes[hash % plain_hashes.size()];
  if (known == hash) return true;
  if (is_key_of_secret(value) || kNoSecrets.mask(text.start, text.is_cut()) != text.start) return false;
  known = hash;
  return true;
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

void SecretFilter::add_first(std::string_view values) {
  ByteReader reader(values);
  secrets_.add(text_of(read_value(reader)));
}

std::string_view SecretFilter::result(std::string_view value, bool is_secret, bool had_key) {
  const bool is_string = ByteReader(value).read<Tag>() == Tag::string;
  return filter(value, is_secret && is_string ? 1 : 0, had_key).values;
}

SecretFilter::Filtered SecretFilter::filter(std::string_view values, uint32_t secret, bool follows_key) {
  buffer_.clear();
  size_t copied = 0;
  bool has_key = false;
  for (ByteReader reader(values); !reader.at_end(); secret >>= 1) {
    const size_t start = reader.offset();
    const Value value = read_value(reader);
    const bool is_string = value.tag == Tag::string;
    const bool is_notable = is_string && !is_plain(value);
    const bool is_key = is_notable && is_key_of_secret(value);
    const bool by_name = (secret & 1) != 0 && (is_string || value.tag == Tag::integer);
    if (by_name || (follows_key && is_string)) {
      // What a key leads to can be another key, as in strtolower("Password").
      if (by_name || !is_key) secrets_.add(text_of(value));
      buffer_.append(values.substr(copied, start - copied));
      append_raw(buffer_, Tag::hidden);
      copied = reader.offset();
    } else if (is_notable) {
      secrets_.add_from(value.text.start, value.text.is_cut());
    }
    follows_key = is_key && !by_name && !follows_key;
    has_key |= follows_key;
  }
  return {copied == 0 ? values : std::string_view(buffer_.append(values.substr(copied))), has_key};
}

}  // namespace hotprobe::php::trace

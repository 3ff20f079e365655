#include "dotnet/nettrace/payload.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::nettrace {
namespace {

// Items may take no bytes, or share them, so the payload's size alone does not bound their number.
constexpr size_t kSpareValues = 4096;

std::string guid_text(ByteReader& reader) {
  const auto first = reader.read<uint32_t>();
  const auto [second, third] = reader.read<std::array<uint16_t, 2>>();
  std::string text = fmt::format("{:08x}-{:04x}-{:04x}", first, second, third);
  for (int i = 0; i < 8; ++i)
    text += fmt::format("{}{:02x}", i == 0 || i == 2 ? "-" : "", reader.read<uint8_t>());
  return text;
}

std::string file_time_text(uint64_t hundreds_of_ns) {
  constexpr uint64_t kUnixEpoch = 116'444'736'000'000'000;
  const uint64_t since_epoch = hundreds_of_ns - kUnixEpoch;
  if (since_epoch > INT64_MAX / 100) return fmt::format("FILETIME {}", hundreds_of_ns);
  return format_iso8601(static_cast<int64_t>(since_epoch) * 100);
}

std::string calendar_text(ByteReader& reader) {
  const auto [year, month, weekday, day, hour, minute, second, millisecond] =
      reader.read<std::array<uint16_t, 8>>();
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", year, month, day, hour, minute, second,
                     millisecond);
}

decltype(Value::scalar) read_scalar(FieldType type, ByteReader& reader) {
  switch (type) {
    case FieldType::boolean:
      return reader.read<uint32_t>() != 0;
    case FieldType::boolean8:
      return reader.read<uint8_t>() != 0;
    case FieldType::utf16_unit:
      return utf8_from_utf16(reader.utf16(1));
    case FieldType::utf8_unit:
      return valid_utf8(reader.bytes(1));
    case FieldType::int8:
      return int64_t{reader.read<int8_t>()};
    case FieldType::uint8:
      return uint64_t{reader.read<uint8_t>()};
    case FieldType::int16:
      return int64_t{reader.read<int16_t>()};
    case FieldType::uint16:
      return uint64_t{reader.read<uint16_t>()};
    case FieldType::int32:
      return int64_t{reader.read<int32_t>()};
    case FieldType::uint32:
      return uint64_t{reader.read<uint32_t>()};
    case FieldType::int64:
      return reader.read<int64_t>();
    case FieldType::uint64:
      return reader.read<uint64_t>();
    case FieldType::varint:
      return static_cast<int64_t>(reader.zigzag());
    case FieldType::varuint:
      return reader.uleb128();
    case FieldType::float32:
      return double{reader.read<float>()};
    case FieldType::float64:
      return reader.read<double>();
    case FieldType::date:
      return file_time_text(reader.read<uint64_t>());
    case FieldType::calendar_date:
      return calendar_text(reader);
    case FieldType::guid:
      return guid_text(reader);
    case FieldType::string:
      return read_text(reader);
    case FieldType::counted_utf8:
      return valid_utf8(reader.bytes(reader.read<uint16_t>()));
    case FieldType::address32:
      return fmt::format("{:#x}", reader.read<uint32_t>());
    case FieldType::address64:
      return fmt::format("{:#x}", reader.read<uint64_t>());
    default:
      reader.invalidate();
      return false;
  }
}

class PayloadDecoder {
 public:
  explicit PayloadDecoder(std::string_view payload)
      : payload_(payload), budget_(2 * payload.size() + kSpareValues) {}

  Value read_structure(std::span<const Field> fields, ByteReader& reader) {
    Value structure{.shape = Value::Shape::structure};
    for (const Field& field : fields) {
      // A long name in an array's structure is repeated for each item.
      if (!spend(1 + field.name.size() / sizeof(Value), reader)) break;
      structure.members.push_back(read_field(field, reader));
      structure.members.back().name = field.name;
    }
    return structure;
  }

 private:
  bool spend(size_t values, ByteReader& reader) {
    if (values > budget_) reader.invalidate();
    if (reader.ok()) budget_ -= values;
    return reader.ok();
  }

  Value read_field(const Field& field, ByteReader& reader) {
    if (field.type == FieldType::structure) return read_structure(field.members, reader);
    if (field.type == FieldType::array) return read_items(field, reader, reader.read<uint16_t>());
    if (field.type == FieldType::fixed_array) return read_items(field, reader, field.length);
    if (!is_array(field.type)) return {.scalar = read_scalar(field.type, reader)};

    const auto [offset, size] = reader.read<std::array<uint16_t, 2>>();
    ByteReader whole(payload_);
    const size_t after_field =
        reader.bytes(0).data() == nullptr ? 0 : reader.bytes(0).data() - payload_.data();
    whole.seek(offset + (field.type == FieldType::relative_array ? after_field : 0));
    ByteReader items(whole.bytes(size));
    if (!spend(size / 2, reader)) return {};
    Value value = read_items(field, items, std::nullopt);
    if (!whole.ok() || !items.ok()) reader.invalidate();
    return value;
  }

  // Without a count, to the reader's end.
  Value read_items(const Field& field, ByteReader& reader, std::optional<size_t> count) {
    if (field.element_type == FieldType::utf8_unit)
      return {.scalar = valid_utf8(reader.bytes(count.value_or(reader.remaining())))};
    if (field.element_type == FieldType::utf16_unit)
      return {.scalar = utf8_from_utf16(reader.utf16(count.value_or(reader.remaining() / 2)))};
    Value array{.shape = Value::Shape::array};
    while ((count ? array.members.size() < *count : !reader.at_end()) && spend(1, reader)) {
      if (field.element_type == FieldType::structure) {
        array.members.push_back(read_structure(field.members, reader));
      } else if (is_array(field.element_type) && !field.members.empty()) {
        array.members.push_back(read_field(field.members.front(), reader));
      } else {
        array.members.push_back({.scalar = read_scalar(field.element_type, reader)});
      }
    }
    return array;
  }

  std::string_view payload_;
  size_t budget_;
};

template <typename T>
const T* scalar_of(const Value* value) {
  return value != nullptr && value->shape == Value::Shape::scalar ? std::get_if<T>(&value->scalar) : nullptr;
}

}  // namespace

const Value* Value::find(std::string_view member) const {
  if (shape != Shape::structure) return nullptr;
  if (const auto found = std::ranges::find(members, member, &Value::name); found != members.end())
    return &*found;
  for (const Value& inner : members) {
    if (const Value* found = inner.find(member)) return found;
  }
  return nullptr;
}

std::string_view Value::text(std::string_view member) const {
  const auto* found = scalar_of<std::string>(find(member));
  return found == nullptr ? std::string_view() : *found;
}

std::optional<double> Value::number(std::string_view member) const {
  const Value* value = find(member);
  if (const auto* real = scalar_of<double>(value)) return *real;
  if (const auto* whole = scalar_of<int64_t>(value)) return static_cast<double>(*whole);
  if (const auto* natural = scalar_of<uint64_t>(value)) return static_cast<double>(*natural);
  return std::nullopt;
}

std::optional<uint64_t> Value::integer(std::string_view member) const {
  const Value* value = find(member);
  if (const auto* whole = scalar_of<int64_t>(value)) return static_cast<uint64_t>(*whole);
  if (const auto* natural = scalar_of<uint64_t>(value)) return *natural;
  return std::nullopt;
}

std::optional<Value> decode_payload(std::span<const Field> fields, std::string_view payload) {
  ByteReader reader(payload);
  Value value = PayloadDecoder(payload).read_structure(fields, reader);
  if (!reader.ok()) return std::nullopt;
  return value;
}

}  // namespace hotprobe::dotnet::nettrace

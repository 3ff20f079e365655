#include "dotnet/nettrace/metadata.h"

#include "base/text.h"

namespace hotprobe::dotnet::nettrace {
namespace {

constexpr uint8_t kOpcodeTag = 1;
constexpr uint8_t kFieldsTag = 2;

std::vector<Field> read_fields(ByteReader& reader, int depth) {
  if (depth > kDeepestStructure) reader.invalidate();
  std::vector<Field> fields;
  for (auto count = reader.read<uint32_t>(); count > 0 && reader.ok(); --count) {
    Field& field = fields.emplace_back();
    field.type = reader.read<FieldType>();
    if (field.type == FieldType::structure) field.members = read_fields(reader, depth + 1);
    field.name = read_text(reader);
  }
  return fields;
}

// The later form, which can describe arrays.
std::vector<Field> read_sized_fields(ByteReader& reader, int depth) {
  if (depth > kDeepestStructure) reader.invalidate();
  std::vector<Field> fields;
  for (auto count = reader.read<uint32_t>(); count > 0 && reader.ok(); --count) {
    ByteReader body(reader.bytes(uint64_t{reader.read<uint32_t>()} - sizeof(uint32_t)));
    Field& field = fields.emplace_back();
    field.name = read_text(body);
    field.type = body.read<FieldType>();
    if (field.type == FieldType::array) field.element_type = body.read<FieldType>();
    if (field.type == FieldType::structure || field.element_type == FieldType::structure)
      field.members = read_sized_fields(body, depth + 1);
    if (!body.ok()) reader.invalidate();
  }
  return fields;
}

}  // namespace

std::string read_text(ByteReader& reader) {
  size_t units = 0;
  for (ByteReader ahead = reader; ahead.read<char16_t>() != 0;) ++units;
  const std::u16string text = reader.utf16(units);
  reader.skip(sizeof(char16_t));
  return utf8_from_utf16(text);
}

std::optional<Metadata> parse_metadata(std::string_view payload) {
  ByteReader reader(payload);
  Metadata metadata;
  EventType& type = metadata.type;
  metadata.id = reader.read<uint32_t>();
  type.provider = read_text(reader);
  type.id = reader.read<uint32_t>();
  type.name = read_text(reader);
  type.keywords = reader.read<uint64_t>();
  type.version = reader.read<uint32_t>();
  type.level = reader.read<uint32_t>();
  if (!reader.ok()) return std::nullopt;

  // Any EventSource can write its own field list, so a bad one costs only that event's fields.
  type.fields = read_fields(reader, 0);
  while (!reader.at_end()) {
    const auto size = reader.read<uint32_t>();
    const auto tag = reader.read<uint8_t>();
    ByteReader body(reader.bytes(size));
    if (tag == kOpcodeTag) type.opcode = body.read<uint8_t>();
    if (tag == kFieldsTag) type.fields = read_sized_fields(body, 0);
    if (!body.ok()) reader.invalidate();
  }
  if (!reader.ok()) type.fields.clear();
  return metadata;
}

}  // namespace hotprobe::dotnet::nettrace

#include "dotnet/nettrace/tables_v6.h"

#include "base/text.h"

namespace hotprobe::dotnet::nettrace {
namespace {

std::vector<Field> read_v6_fields(ByteReader& reader, int depth);

void read_type(ByteReader& reader, Field& field, int depth) {
  if (depth > kDeepestStructure) return reader.invalidate();
  field.type = static_cast<FieldType>(reader.read<uint8_t>());
  if (field.type == FieldType::date) field.type = FieldType::calendar_date;
  if (field.type == FieldType::structure) field.members = read_v6_fields(reader, depth + 1);
  if (!is_array(field.type)) return;
  Field element;
  read_type(reader, element, depth + 1);
  field.element_type = element.type;
  if (is_array(element.type)) {
    field.members.push_back(std::move(element));
  } else {
    field.members = std::move(element.members);
  }
  if (field.type == FieldType::fixed_array) field.length = reader.read<uint16_t>();
}

std::vector<Field> read_v6_fields(ByteReader& reader, int depth) {
  std::vector<Field> fields;
  for (auto count = reader.read<uint16_t>(); count > 0 && reader.ok(); --count) {
    ByteReader body(reader.bytes(reader.read<uint16_t>()));
    Field& field = fields.emplace_back();
    field.name = valid_utf8(read_counted(body));
    read_type(body, field, depth);
    if (!body.ok()) reader.invalidate();
  }
  return fields;
}

// An item of an unknown kind has an unknown size, so it ends the list.
void read_options(ByteReader& reader, EventType& type) {
  enum Kind : uint8_t {
    kOpcode = 1,
    kKeywords = 3,
    kMessage,
    kDescription,
    kPair,
    kProviderGuid,
    kLevel,
    kVersion
  };
  while (!reader.at_end()) {
    switch (reader.read<uint8_t>()) {
      case kOpcode:
        type.opcode = reader.read<uint8_t>();
        break;
      case kKeywords:
        type.keywords = reader.read<uint64_t>();
        break;
      case kPair:
        read_counted(reader);
        [[fallthrough]];
      case kMessage:
      case kDescription:
        read_counted(reader);
        break;
      case kProviderGuid:
        reader.skip(sizeof(Guid));
        break;
      case kLevel:
        type.level = reader.read<uint8_t>();
        break;
      case kVersion:
        type.version = reader.read<uint8_t>();
        break;
      default:
        return;
    }
  }
}

size_t footprint(const std::vector<Field>& fields) {
  size_t bytes = 0;
  for (const Field& field : fields) bytes += sizeof field + field.name.size() + footprint(field.members);
  return bytes;
}

}  // namespace

void TypeOverrides::apply(EventType& type) const {
  if (opcode) type.opcode = *opcode;
  if (keywords) type.keywords = *keywords;
  if (level) type.level = *level;
  if (version) type.version = *version;
}

std::optional<Metadata> parse_metadata_v6(std::string_view row) {
  ByteReader reader(row);
  Metadata metadata;
  EventType& type = metadata.type;
  metadata.id = reader.uleb128();
  type.provider = valid_utf8(read_counted(reader));
  type.id = reader.uleb128();
  type.name = valid_utf8(read_counted(reader));
  type.fields = read_v6_fields(reader, 0);
  if (!reader.at_end()) {
    ByteReader options(reader.bytes(reader.read<uint16_t>()));
    read_options(options, type);
    if (!options.ok()) return std::nullopt;
  }
  if (!reader.ok()) return std::nullopt;
  // Their specification fixes how their text is encoded, whatever type a writer gives it.
  if (type.provider == kUniversalSystemProvider) {
    for (Field& field : type.fields) {
      if (field.type == FieldType::string || field.type == FieldType::utf8_unit)
        field.type = FieldType::counted_utf8;
    }
  }
  return metadata;
}

std::optional<ThreadRow> parse_thread_row(std::string_view row, std::string& name) {
  enum Kind : uint8_t { kName = 1, kProcess, kThread, kPair };
  ByteReader reader(row);
  ThreadRow thread;
  thread.os_id = thread.index = reader.uleb128();
  while (!reader.at_end()) {
    switch (reader.read<uint8_t>()) {
      case kName:
        name = valid_utf8(read_counted(reader));
        break;
      case kProcess:
        thread.process = reader.uleb128();
        break;
      case kThread:
        thread.os_id = reader.uleb128();
        break;
      case kPair:
        read_counted(reader);
        read_counted(reader);
        break;
      default:
        reader.rest();
    }
  }
  return reader.ok() ? std::optional(thread) : std::nullopt;
}

LabelList read_label_list(ByteReader& reader) {
  enum Kind : uint8_t {
    kActivity = 1,
    kRelatedActivity,
    kTraceId,
    kSpanId,
    kText,
    kNumber,
    kOpcode,
    kKeywords,
    kLevel,
    kVersion
  };
  constexpr uint8_t kLast = 0x80;
  LabelList list;
  for (uint8_t kind = 0; (kind & kLast) == 0 && reader.ok();) {
    kind = reader.read<uint8_t>();
    switch (kind & ~kLast) {
      case kActivity:
        list.activity = reader.read<Guid>();
        break;
      case kRelatedActivity:
        list.related_activity = reader.read<Guid>();
        break;
      case kTraceId:
        reader.skip(sizeof(Guid));
        break;
      case kSpanId:
        reader.skip(sizeof(uint64_t));
        break;
      case kText:
        read_counted(reader);
        read_counted(reader);
        break;
      case kNumber:
        read_counted(reader);
        reader.uleb128();
        break;
      case kOpcode:
        list.overrides.opcode = reader.read<uint8_t>();
        break;
      case kKeywords:
        list.overrides.keywords = reader.read<uint64_t>();
        break;
      case kLevel:
        list.overrides.level = reader.read<uint8_t>();
        break;
      case kVersion:
        list.overrides.version = reader.read<uint8_t>();
        break;
      default:
        reader.invalidate();
    }
  }
  return list;
}

size_t footprint(const EventType& type) {
  return sizeof type + type.provider.size() + type.name.size() + footprint(type.fields);
}

}  // namespace hotprobe::dotnet::nettrace

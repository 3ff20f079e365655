#pragma once

#include <optional>

#include "base/bytes.h"
#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::nettrace {

constexpr int kDeepestStructure = 16;

// UTF-16 up to a zero unit, as UTF-8.
std::string read_text(ByteReader& reader);

inline bool is_array(FieldType type) {
  return type == FieldType::array || type == FieldType::fixed_array || type == FieldType::relative_array ||
         type == FieldType::located_array;
}

struct Metadata {
  uint32_t id = 0;  // by which events refer to it
  EventType type;
};

// The payload of a metadata record of versions 3 to 5; none if it is malformed.
std::optional<Metadata> parse_metadata(std::string_view payload);

}  // namespace hotprobe::dotnet::nettrace

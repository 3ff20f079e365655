// The rows that only version 6 has: its metadata, threads and label lists.
#pragma once

#include <compare>

#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::nettrace {

constexpr std::string_view kUniversalSystemProvider = "Universal.System";
constexpr std::string_view kUniversalEventsProvider = "Universal.Events";

struct ThreadRow {
  uint64_t index = 0;
  uint64_t os_id = 0;  // the index, if the row gives none
  std::optional<uint32_t> process;
};

struct TypeOverrides {
  std::optional<uint8_t> opcode;
  std::optional<uint64_t> keywords;
  std::optional<uint8_t> level;
  std::optional<uint8_t> version;

  auto operator<=>(const TypeOverrides&) const = default;
  void apply(EventType& type) const;
};

struct LabelList {
  Guid activity{};
  Guid related_activity{};
  TypeOverrides overrides;
};

// A varint length and that many bytes.
inline std::string_view read_counted(ByteReader& reader) {
  return reader.bytes(reader.uleb128());
}

// None if the row is malformed.
std::optional<Metadata> parse_metadata_v6(std::string_view row);
std::optional<ThreadRow> parse_thread_row(std::string_view row, std::string& name);
LabelList read_label_list(ByteReader& reader);

// About what a copy takes in memory.
size_t footprint(const EventType& type);

}  // namespace hotprobe::dotnet::nettrace

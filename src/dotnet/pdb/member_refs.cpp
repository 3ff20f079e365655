#include "dotnet/pdb/member_refs.h"

#include <algorithm>

#include "base/bytes.h"

namespace hotprobe::dotnet::pdb {
namespace {

constexpr size_t kLargestMetadata = 64 << 20;

enum Table : uint8_t {
  kModule,
  kTypeRef,
  kTypeDef,
  kFieldPointer,
  kField,
  kMethodPointer,
  kMethod,
  kParameterPointer,
  kParameter,
  kInterfaceImpl,
  kMemberRef,
  kModuleRef = 0x1A,
  kTypeSpec = 0x1B,
  kAssemblyRef = 0x23
};

struct AssemblyStreams {
  std::string_view tables;
  std::string_view strings;
};

Result<AssemblyStreams> find_assembly_streams(std::string_view metadata) {
  ByteReader reader(metadata);
  if (reader.bytes(4) != "BSJB") return fail("the assembly's metadata has no signature");
  reader.skip(8);
  reader.skip(reader.read<uint32_t>());  // version text
  reader.skip(2);
  AssemblyStreams streams;
  for (auto count = reader.read<uint16_t>(); count > 0; --count) {
    ByteReader contents(metadata);
    contents.seek(reader.read<uint32_t>());
    const std::string_view stream = contents.bytes(reader.read<uint32_t>());
    const std::string_view name = reader.c_string();
    reader.skip(3 - name.size() % 4);
    if (!reader.ok() || !contents.ok()) return fail("the assembly's metadata has a bad stream header");
    if (name == "#~" || name == "#-") streams.tables = stream;
    if (name == "#Strings") streams.strings = stream;
  }
  return streams;
}

// The width of each column follows from the sizes of the heaps and tables.
struct Layout {
  uint8_t heap_sizes = 0;
  std::array<uint64_t, 64> rows{};

  size_t string() const { return (heap_sizes & 1) != 0 ? 4 : 2; }
  size_t guid() const { return (heap_sizes & 2) != 0 ? 4 : 2; }
  size_t blob() const { return (heap_sizes & 4) != 0 ? 4 : 2; }

  size_t index(std::initializer_list<Table> tables, unsigned tag_bits = 0) const {
    return std::ranges::any_of(tables, [&](Table table) { return rows[table] >> (16 - tag_bits) != 0; }) ? 4
                                                                                                         : 2;
  }

  uint64_t bytes_before_member_refs() const {
    const size_t type = index({kTypeDef, kTypeRef, kTypeSpec}, 2);
    return rows[kModule] * (2 + string() + 3 * guid()) +
           rows[kTypeRef] * (index({kModule, kModuleRef, kAssemblyRef, kTypeRef}, 2) + 2 * string()) +
           rows[kTypeDef] * (4 + 2 * string() + type + index({kField}) + index({kMethod})) +
           rows[kFieldPointer] * index({kField}) + rows[kField] * (2 + string() + blob()) +
           rows[kMethodPointer] * index({kMethod}) +
           rows[kMethod] * (8 + string() + blob() + index({kParameter})) +
           rows[kParameterPointer] * index({kParameter}) + rows[kParameter] * (4 + string()) +
           rows[kInterfaceImpl] * (index({kTypeDef}) + type);
  }
};

}  // namespace

Result<bool> refers_to_member(const ReadRange& read, std::string_view name) {
  HP_TRY(const PeFile file, PeFile::parse(read));
  HP_TRY(const std::string metadata, file.read_metadata(kLargestMetadata));
  HP_TRY(const AssemblyStreams streams, find_assembly_streams(metadata));

  ByteReader reader(streams.tables);
  reader.skip(6);
  Layout layout{.heap_sizes = reader.read<uint8_t>()};
  reader.skip(1);
  const auto present = reader.read<uint64_t>();
  reader.skip(8);
  for (size_t table = 0; table < layout.rows.size(); ++table)
    layout.rows[table] = (present >> table & 1) != 0 ? reader.read<uint32_t>() : 0;
  reader.skip(layout.bytes_before_member_refs());

  const size_t parent = layout.index({kTypeDef, kTypeRef, kModuleRef, kMethod, kTypeSpec}, 3);
  const std::string ended = std::string(name) + '\0';
  for (uint64_t row = 0; row < layout.rows[kMemberRef] && reader.ok(); ++row) {
    reader.skip(parent);
    const size_t at = layout.string() == 4 ? reader.read<uint32_t>() : reader.read<uint16_t>();
    reader.skip(layout.blob());
    if (reader.ok() && at < streams.strings.size() && streams.strings.substr(at).starts_with(ended))
      return true;
  }
  if (!reader.ok()) return fail("the assembly's metadata tables are cut");
  return false;
}

}  // namespace hotprobe::dotnet::pdb

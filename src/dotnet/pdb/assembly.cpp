#include "dotnet/pdb/assembly.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::dotnet::pdb {
namespace {

constexpr size_t kMostSections = 96;
constexpr size_t kMostDebugEntries = 32;
constexpr size_t kLongestCodeView = 4096;
constexpr size_t kDebugDirectoryIndex = 6;
constexpr uint32_t kCodeViewEntry = 2;
constexpr uint32_t kEmbeddedPdbEntry = 17;
constexpr uint16_t kPortableCodeView = 0x504D;
constexpr uint64_t kBestDeflateRatio = 1032;

struct FileHeader {
  std::array<char, 4> magic;
  uint16_t machine;
  uint16_t section_count;
  std::array<uint32_t, 3> unused;
  uint16_t optional_header_size;
  uint16_t flags;
};

struct Section {
  std::array<char, 8> name;
  uint32_t virtual_size;
  uint32_t address;
  uint32_t file_size;
  uint32_t file_offset;
  std::array<uint32_t, 4> unused;
};

struct DebugEntry {
  uint32_t flags;
  uint32_t stamp;
  uint16_t major_version;
  uint16_t minor_version;
  uint32_t type;
  uint32_t size;
  uint32_t address;
  uint32_t file_offset;
};

template <typename T>
Result<T> read_value(const ReadRange& read, uint64_t offset) {
  HP_TRY(const std::string bytes, read(offset, sizeof(T)));
  return ByteReader(bytes).read<T>();
}

Result<std::string> read_debug_entries(const ReadRange& read) {
  HP_TRY(const std::string dos_header, read(0, 64));
  if (dos_header.size() != 64 || !dos_header.starts_with("MZ")) return fail("not a PE file");
  const uint64_t header_offset = ByteReader(std::string_view(dos_header).substr(60)).read<uint32_t>();
  HP_TRY(const auto header, read_value<FileHeader>(read, header_offset));
  if (header.magic != std::array{'P', 'E', '\0', '\0'} || header.section_count > kMostSections)
    return fail("bad PE header at offset {}", header_offset);

  HP_TRY(const std::string headers,
         read(header_offset + sizeof(FileHeader),
              header.optional_header_size + header.section_count * sizeof(Section)));
  ByteReader sections(headers);
  ByteReader optional(sections.bytes(header.optional_header_size));
  const bool wide = optional.read<uint16_t>() == 0x20B;
  optional.seek(wide ? 108 : 92);
  if (optional.read<uint32_t>() <= kDebugDirectoryIndex) return std::string();
  optional.skip(kDebugDirectoryIndex * 8);
  const auto address = optional.read<uint32_t>();
  const size_t count = std::min(optional.read<uint32_t>() / sizeof(DebugEntry), kMostDebugEntries);
  if (count == 0) return std::string();

  while (!sections.at_end()) {
    const auto section = sections.read<Section>();
    if (address >= section.address && address - section.address < section.file_size)
      return read(uint64_t{section.file_offset} + (address - section.address), count * sizeof(DebugEntry));
  }
  return fail("the debug directory lies in no section of the PE file");
}

Result<> read_code_view(const ReadRange& read, const DebugEntry& entry, DebugDirectory& directory) {
  HP_TRY(const std::string bytes, read(entry.file_offset, std::min<size_t>(entry.size, kLongestCodeView)));
  ByteReader reader(bytes);
  const bool known = reader.bytes(4) == "RSDS";
  auto id = reader.read<PdbId>();
  std::string_view name = reader.c_string();
  if (!known || !reader.ok()) return fail("bad CodeView entry at offset {}", entry.file_offset);
  // The entry has an age after its GUID, where the PDB's id has the stamp.
  std::memcpy(id.data() + 16, &entry.stamp, sizeof(entry.stamp));
  directory.id = id;
  name.remove_prefix(name.find_last_of("/\\") + 1);
  directory.pdb_name = name == "." || name == ".." ? "" : name;
  return {};
}

Result<std::string> read_embedded(const ReadRange& read, const DebugDirectory& directory) {
  if (directory.embedded_size > kLargestPdb)
    return fail("the embedded PDB is larger than {}", format_bytes(kLargestPdb));
  HP_TRY(const std::string bytes, read(directory.embedded_offset, directory.embedded_size));
  ByteReader reader(bytes);
  const bool known = reader.bytes(4) == "MPDB";
  const auto size = reader.read<uint32_t>();
  const std::string_view deflated = reader.rest();
  if (!known || size > deflated.size() * kBestDeflateRatio)
    return fail("bad embedded PDB at offset {}", directory.embedded_offset);
  if (size > kLargestPdb) return fail("the embedded PDB is larger than {}", format_bytes(kLargestPdb));

  std::string pdb(size, '\0');
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return fail("no memory to inflate the embedded PDB");
  stream.next_in = reinterpret_cast<const Bytef*>(deflated.data());
  stream.avail_in = deflated.size();
  stream.next_out = reinterpret_cast<Bytef*>(pdb.data());
  stream.avail_out = size;
  const bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  if (!whole) return fail("the embedded PDB at offset {} does not inflate", directory.embedded_offset);
  return pdb;
}

}  // namespace

Result<DebugDirectory> read_debug_directory(const ReadRange& read) {
  HP_TRY(const std::string entries, read_debug_entries(read));
  DebugDirectory directory;
  for (ByteReader reader(entries); !reader.at_end();) {
    const auto entry = reader.read<DebugEntry>();
    // A ReadyToRun image has a CodeView entry for its native code too.
    if (entry.type == kCodeViewEntry && entry.minor_version == kPortableCodeView && !directory.id) {
      HP_CHECK(read_code_view(read, entry, directory));
    } else if (entry.type == kEmbeddedPdbEntry) {
      directory.embedded_offset = entry.file_offset;
      directory.embedded_size = entry.size;
    }
  }
  return directory;
}

Result<PortablePdb> load_pdb(const ReadRange& read, const ReadNeighbour& read_neighbour) {
  HP_TRY(const DebugDirectory directory, read_debug_directory(read));
  const bool embedded = directory.embedded_size > 0;
  if (!embedded && directory.pdb_name.empty())
    return Failure(Error{.message = "the assembly was built without a portable PDB", .error_number = ENOENT});
  HP_TRY(std::string bytes,
         embedded ? read_embedded(read, directory) : read_neighbour(directory.pdb_name, kLargestPdb));
  HP_TRY(PortablePdb pdb, PortablePdb::parse(std::move(bytes)));
  if (directory.id && *directory.id != pdb.id())
    return fail_with_fix(fmt::format("{} belongs to another build", printable(directory.pdb_name)),
                         "deploy the PDB that was built with the assembly");
  return pdb;
}

}  // namespace hotprobe::dotnet::pdb

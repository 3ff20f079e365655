#include "dotnet/pdb/assembly.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::dotnet::pdb {
namespace {

constexpr size_t kMaxDebugEntries = 32;
constexpr size_t kLongestCodeView = 4096;
constexpr uint32_t kCodeViewEntry = 2;
constexpr uint32_t kEmbeddedPdbEntry = 17;
constexpr uint16_t kPortableCodeView = 0x504D;
constexpr uint64_t kBestDeflateRatio = 1032;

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
  HP_TRY(const PeFile file, PeFile::parse(read));
  HP_TRY(const std::string entries, file.read_debug_entries(kMaxDebugEntries * sizeof(DebugEntry)));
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

#include "dotnet/pdb/pe_file.h"

#include <algorithm>

#include "base/bytes.h"
#include "host_arch/abi.h"

namespace hotprobe::dotnet::pdb {
namespace {

constexpr size_t kMaxSections = 96;
constexpr uint32_t kExceptionDirectory = 3;
constexpr uint32_t kDebugDirectory = 6;
constexpr uint32_t kManagedDirectory = 14;

struct FileHeader {
  std::array<char, 4> magic;
  uint16_t machine;
  uint16_t section_count;
  std::array<uint32_t, 3> unused;
  uint16_t optional_header_size;
  uint16_t flags;
};

}  // namespace

Result<PeFile> PeFile::parse(ReadRange read) {
  HP_TRY(const std::string dos_header, read(0, 64));
  if (dos_header.size() != 64 || !dos_header.starts_with("MZ")) return fail("not a PE file");
  const uint64_t header_offset = ByteReader(std::string_view(dos_header).substr(60)).read<uint32_t>();
  HP_TRY(const std::string header_bytes, read(header_offset, sizeof(FileHeader)));
  const auto header = ByteReader(header_bytes).read<FileHeader>();
  if (header.magic != std::array{'P', 'E', '\0', '\0'} || header.section_count > kMaxSections)
    return fail("bad PE header at offset {}", header_offset);

  HP_TRY(const std::string headers,
         read(header_offset + sizeof(FileHeader),
              header.optional_header_size + header.section_count * sizeof(Section)));
  ByteReader reader(headers);
  ByteReader optional(reader.bytes(header.optional_header_size));
  const bool wide = optional.read<uint16_t>() == 0x20B;
  optional.seek(wide ? 108 : 92);
  PeFile file;
  const uint32_t count = std::min(optional.read<uint32_t>(), kManagedDirectory + 1);
  for (uint32_t index = 0; index < count; ++index) {
    const auto directory = optional.read<Directory>();
    if (index == kExceptionDirectory) file.functions_ = directory;
    if (index == kDebugDirectory) file.debug_ = directory;
    if (index == kManagedDirectory) file.managed_ = directory;
  }
  while (!reader.at_end()) file.sections_.push_back(reader.read<Section>());
  file.read_ = std::move(read);
  return file;
}

Result<std::string> PeFile::read_at_address(uint64_t address, size_t size) const {
  for (const Section& section : sections_) {
    if (address - section.address < section.file_size)
      return read_(section.file_offset + (address - section.address), size);
  }
  return fail("address {:#x} lies in no section of the PE file", address);
}

Result<std::string> PeFile::read_debug_entries(size_t limit) const {
  if (debug_.size == 0) return std::string();
  return read_at_address(debug_.address, std::min<size_t>(debug_.size, limit));
}

Result<std::string> PeFile::read_metadata(size_t limit) const {
  constexpr uint64_t kMetadataField = 8;
  if (managed_.size == 0) return fail("the PE file is not an assembly");
  HP_TRY(const std::string field, read_at_address(managed_.address + kMetadataField, sizeof(Directory)));
  const auto metadata = ByteReader(field).read<Directory>();
  if (metadata.size > limit) return fail("the assembly has {} bytes of metadata", metadata.size);
  return read_at_address(metadata.address, metadata.size);
}

std::optional<PeFile::Function> PeFile::function_at(uint64_t offset) const {
  const auto section =
      std::ranges::find_if(sections_, [&](const Section& s) { return offset - s.file_offset < s.file_size; });
  if (section == sections_.end()) return std::nullopt;
  const uint64_t address = section->address + (offset - section->file_offset);
  for (uint64_t low = 0, high = functions_.size / sizeof(arch::RuntimeFunction); low < high;) {
    const uint64_t middle = (low + high) / 2;
    const auto bytes = read_at_address(functions_.address + middle * sizeof(arch::RuntimeFunction),
                                       sizeof(arch::RuntimeFunction));
    if (!bytes) break;
    const auto function = ByteReader(*bytes).read<arch::RuntimeFunction>();
    const uint32_t end = function.end(
        [&](uint32_t at) { return ByteReader(read_at_address(at, 4).value_or("")).read<uint32_t>(); });
    if (section->address <= function.start && function.start <= address && address < end)
      return Function{offset - (address - function.start), end - function.start};
    if (function.start < address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

}  // namespace hotprobe::dotnet::pdb

#include "dotnet/pdb/member_refs.h"

#include "dotnet/pdb/metadata.h"

namespace hotprobe::dotnet::pdb {

Result<bool> refers_to_member(const ReadRange& read, std::string_view name) {
  constexpr size_t kMaxMetadataBytes = 64 << 20;
  HP_TRY(const PeFile file, PeFile::parse(read));
  HP_TRY(const std::string bytes, file.read_metadata(kMaxMetadataBytes));
  HP_TRY(const Metadata metadata, Metadata::parse(range_reader(bytes)));
  const uint32_t rows = std::min<uint64_t>(metadata.rows(Table::member_ref), bytes.size());
  for (uint32_t number = 1; number <= rows; ++number) {
    if (metadata.text(metadata.row(Table::member_ref, number)[1]) == name) return true;
  }
  return false;
}

}  // namespace hotprobe::dotnet::pdb

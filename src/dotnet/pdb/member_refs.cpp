#include "dotnet/pdb/member_refs.h"

#include <algorithm>

#include "dotnet/pdb/metadata.h"

namespace hotprobe::dotnet::pdb {
namespace {

// Both tables of references have the name in their second column.
Result<bool> has_reference(const ReadRange& read, Table table, std::span<const std::string_view> names) {
  constexpr size_t kMaxMetadataBytes = 64 << 20;
  HP_TRY(const PeFile file, PeFile::parse(read));
  HP_TRY(const std::string bytes, file.read_metadata(kMaxMetadataBytes));
  HP_TRY(const Metadata metadata, Metadata::parse(range_reader(bytes)));
  const uint32_t rows = std::min<uint64_t>(metadata.rows(table), bytes.size());
  for (uint32_t number = 1; number <= rows; ++number) {
    if (std::ranges::count(names, metadata.text(metadata.row(table, number)[1])) > 0) return true;
  }
  return false;
}

}  // namespace

Result<bool> refers_to_member(const ReadRange& read, std::string_view name) {
  return has_reference(read, Table::member_ref, {&name, 1});
}

Result<bool> refers_to_type(const ReadRange& read, std::span<const std::string_view> names) {
  return has_reference(read, Table::type_ref, names);
}

}  // namespace hotprobe::dotnet::pdb

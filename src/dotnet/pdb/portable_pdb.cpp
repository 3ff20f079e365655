#include "dotnet/pdb/portable_pdb.h"

#include "base/bytes.h"
#include "base/text.h"
#include "dotnet/pdb/metadata.h"

namespace hotprobe::dotnet::pdb {
namespace {

constexpr unsigned kDocumentTable = 0x30;
constexpr unsigned kMethodDebugTable = 0x31;
constexpr uint32_t kMethodDefTable = 0x06;
constexpr size_t kLongestPath = 4096;
constexpr int64_t kHiddenLine = 0xFEEFEE;

// The sign is the lowest bit, and the width of the rest depends on the encoded length.
int32_t read_compressed_signed(ByteReader& reader) {
  const size_t start = reader.offset();
  const uint32_t raw = read_compressed(reader);
  const size_t length = reader.offset() - start;
  const int32_t bias = length == 1 ? 0x40 : length == 2 ? 0x2000 : 0x10000000;
  return static_cast<int32_t>(raw >> 1) - ((raw & 1) != 0 ? bias : 0);
}

uint32_t read_index(ByteReader& reader, bool wide) {
  return wide ? reader.read<uint32_t>() : reader.read<uint16_t>();
}

struct Streams {
  std::string_view pdb;
  std::string_view tables;
  std::string_view blobs;
};

Result<Streams> find_streams(std::string_view bytes) {
  if (bytes.starts_with("Microsoft C/C++"))
    return fail_with_fix("the PDB is in the Windows format", "build with <DebugType>portable</DebugType>");
  ByteReader reader(bytes);
  if (reader.bytes(4) != "BSJB") return fail("not a portable PDB");
  reader.skip(8);
  reader.skip(reader.read<uint32_t>());  // version text
  reader.skip(2);
  Streams streams;
  for (auto count = reader.read<uint16_t>(); count > 0; --count) {
    const size_t header_offset = reader.offset();
    ByteReader contents(bytes);
    contents.seek(reader.read<uint32_t>());
    const std::string_view stream = contents.bytes(reader.read<uint32_t>());
    const std::string_view name = reader.c_string();
    reader.skip(3 - name.size() % 4);
    if (!reader.ok() || !contents.ok())
      return fail("the PDB is cut or corrupt: bad stream header at offset {}", header_offset);
    if (name == "#Pdb") streams.pdb = stream;
    if (name == "#~") streams.tables = stream;
    if (name == "#Blob") streams.blobs = stream;
  }
  if (streams.pdb.size() < sizeof(PdbId) || streams.tables.empty() || streams.blobs.empty())
    return fail("the PDB is cut or corrupt: a stream is missing");
  return streams;
}

struct Statement {
  uint32_t document = 0;
  int64_t line = 0;
};

std::optional<Statement> find_statement(std::string_view points, uint32_t document, uint32_t il_offset) {
  ByteReader reader(points);
  read_compressed(reader);  // the signature of the locals
  if (document == 0) document = read_compressed(reader);

  std::optional<Statement> found;
  uint64_t offset = 0;
  for (bool first = true; !reader.at_end(); first = false) {
    const uint32_t step = read_compressed(reader);
    if (step == 0 && !first) {
      document = read_compressed(reader);
      continue;
    }
    offset += step;
    if (found && offset > il_offset) break;
    const uint32_t height = read_compressed(reader);
    const uint32_t width = read_compressed(reader);
    if (height == 0 && width == 0) continue;  // hidden
    const int64_t line = found ? found->line + read_compressed_signed(reader) : read_compressed(reader);
    read_compressed(reader);  // column
    found = Statement{document, line};
  }
  if (!reader.ok() || !found || found->line <= 0 || found->line >= kHiddenLine) return std::nullopt;
  return found;
}

}  // namespace

Result<PortablePdb> PortablePdb::parse(std::string bytes) {
  PortablePdb pdb;
  pdb.bytes_ = std::move(bytes);
  HP_TRY(const Streams streams, find_streams(pdb.bytes_));
  pdb.id_ = ByteReader(streams.pdb).read<PdbId>();
  pdb.blobs_offset_ = streams.blobs.data() - pdb.bytes_.data();
  pdb.blobs_size_ = streams.blobs.size();
  HP_CHECK(pdb.locate_tables(streams.tables));
  return pdb;
}

Result<> PortablePdb::locate_tables(std::string_view stream) {
  const size_t stream_offset = stream.data() - bytes_.data();
  ByteReader reader(stream);
  reader.skip(6);
  const auto heap_sizes = reader.read<uint8_t>();
  reader.skip(1);
  const auto present = reader.read<uint64_t>();
  reader.skip(8);
  // With no type-system table before them, the two tables that we need come first.
  if (present % (uint64_t{1} << kDocumentTable) != 0) return fail("the PDB holds tables of an assembly");
  for (unsigned table = kDocumentTable; table < 64; ++table) {
    const uint32_t rows = (present >> table & 1) != 0 ? reader.read<uint32_t>() : 0;
    if (table == kDocumentTable) documents_.rows = rows;
    if (table == kMethodDebugTable) methods_.rows = rows;
  }
  wide_blob_index_ = (heap_sizes & 4) != 0;
  wide_document_index_ = documents_.rows > UINT16_MAX;
  const size_t blob_index_size = wide_blob_index_ ? 4 : 2;
  const size_t guid_index_size = (heap_sizes & 2) != 0 ? 4 : 2;
  documents_.row_size = 2 * blob_index_size + 2 * guid_index_size;
  methods_.row_size = (wide_document_index_ ? 4 : 2) + blob_index_size;
  for (Table* table : {&documents_, &methods_}) {
    table->offset = stream_offset + reader.offset();
    reader.skip(uint64_t{table->rows} * table->row_size);
  }
  if (!reader.ok()) return fail("the PDB is cut or corrupt: bad tables at offset {}", stream_offset);
  return {};
}

std::string_view PortablePdb::row(const Table& table, uint32_t number) const {
  if (number == 0 || number > table.rows) return {};
  return std::string_view(bytes_).substr(table.offset + (number - 1) * table.row_size, table.row_size);
}

std::string_view PortablePdb::blob(uint32_t index) const {
  if (index == 0) return {};
  ByteReader reader(std::string_view(bytes_).substr(blobs_offset_, blobs_size_));
  reader.seek(index);
  return reader.bytes(read_compressed(reader));
}

// A name is a separator and a list of parts, so that documents share their folders' names.
std::string PortablePdb::document_name(uint32_t document) const {
  ByteReader columns(row(documents_, document));
  ByteReader parts(blob(read_index(columns, wide_blob_index_)).substr(0, kLongestPath));
  const auto separator = parts.read<char>();
  std::string name;
  for (bool first = true; !parts.at_end(); first = false) {
    if (!first && separator != '\0') name += separator;
    const std::string_view part = blob(read_compressed(parts));
    if (name.size() + part.size() > kLongestPath) return {};
    name += part;
  }
  return valid_utf8(name);
}

std::optional<SourceLine> PortablePdb::find(uint32_t method_token, uint32_t il_offset) const {
  if (method_token >> 24 != kMethodDefTable || il_offset == kNoIlOffset) return std::nullopt;
  ByteReader columns(row(methods_, method_token & 0xFFFFFF));
  const uint32_t document = read_index(columns, wide_document_index_);
  const std::string_view points = blob(read_index(columns, wide_blob_index_));
  const auto statement = find_statement(points, document, il_offset == kPrologIlOffset ? 0 : il_offset);
  if (!statement) return std::nullopt;
  std::string file = document_name(statement->document);
  if (file.empty()) return std::nullopt;
  return SourceLine{std::move(file), static_cast<uint32_t>(statement->line)};
}

// The record for stepping through an async method has a handler's offset, and then for each await where it
// yields, where it resumes, and in which method.
std::optional<SourceLine> PortablePdb::find_await(uint32_t method_token, uint32_t state) const {
  constexpr std::string_view kAsyncStepping =
      "\xC5\x2A\xFD\x54\x25\xE9\x1A\x40\x9C\x2A\xF9\x4F\x17\x10\x72\xF8";
  constexpr auto kTable = pdb::Table::custom_debug_information;
  constexpr uint32_t kMaxRecordsOfMethod = 32;
  const Result<Metadata> metadata = Metadata::parse(range_reader(bytes_));
  if (!metadata) return std::nullopt;
  const uint32_t parent = (method_token & 0xFFFFFF) << 5;
  const uint32_t first = metadata->first_row_from(kTable, 0, parent);
  for (uint32_t number = first; number - first < kMaxRecordsOfMethod; ++number) {
    const Metadata::Row record = metadata->row(kTable, number);
    if (record[0] != parent) break;
    if (metadata->guid(record[1]) != kAsyncStepping) continue;
    const std::string steps = metadata->blob(record[2]);
    ByteReader reader(steps);
    reader.skip(4);
    for (; state > 0 && reader.ok(); --state) {
      reader.skip(8);
      read_compressed(reader);
    }
    const auto yield_offset = reader.read<uint32_t>();
    return reader.ok() ? find(method_token, yield_offset) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace hotprobe::dotnet::pdb

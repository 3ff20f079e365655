#include "dotnet/pdb/metadata.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/bytes.h"

namespace hotprobe::dotnet::pdb {
namespace {

constexpr size_t kMaxStreams = 16;
constexpr size_t kMaxTextBytes = 1024;
constexpr size_t kMaxBlobBytes = 1 << 20;
constexpr uint32_t kMaxRows = 1 << 24;

// A letter for each column: 2 and 4 are numbers; s, b and g lead into heaps; kIndexes has the rest.
// clang-format off
constexpr std::array<std::string_view, 0x38> kColumns{
    "2sggg", "Rss", "4ssDFM", "F", "2sb", "M", "422sbP", "P",
    "22s", "TD", "Wsb", "2Cb", "AUb", "Hb", "2Yb", "24T",
    "4F", "b", "TE", "E", "2sD", "TQ", "Q", "2sb",
    "2MS", "TOO", "s", "b", "2ZsN", "4F", "44", "4",
    "422224bss", "4", "444", "22224bssb", "4L", "444L", "4sb", "44ssI",
    "44sI", "TT", "22Gs", "Ob", "KD", "", "", "",
    "bgbg", "db", "Mivc44", "22s", "sb", "ib", "MM", "Xgb"};
// clang-format on

struct IndexColumn {
  char letter;
  int tag_bits;
  uint64_t tables;
};

constexpr uint64_t bits_of(std::initializer_list<int> tables) {
  uint64_t bits = 0;
  for (const int table : tables) bits |= uint64_t{1} << table;
  return bits;
}

constexpr uint64_t kWithAttributes =
    bits_of({0x00, 0x01, 0x02, 0x04, 0x06, 0x08, 0x09, 0x0A, 0x0E, 0x11, 0x14,
             0x17, 0x1A, 0x1B, 0x20, 0x23, 0x26, 0x27, 0x28, 0x2A, 0x2B, 0x2C});
constexpr auto kIndexes = std::to_array<IndexColumn>({
    {'T', 0, bits_of({0x02})},
    {'F', 0, bits_of({0x04})},
    {'M', 0, bits_of({0x06})},
    {'P', 0, bits_of({0x08})},
    {'E', 0, bits_of({0x14})},
    {'Q', 0, bits_of({0x17})},
    {'N', 0, bits_of({0x1A})},
    {'L', 0, bits_of({0x23})},
    {'K', 0, bits_of({0x2A})},
    {'d', 0, bits_of({0x30})},
    {'v', 0, bits_of({0x33})},
    {'c', 0, bits_of({0x34})},
    {'i', 0, bits_of({0x35})},
    {'R', 2, bits_of({0x00, 0x1A, 0x23, 0x01})},
    {'D', 2, bits_of({0x02, 0x01, 0x1B})},
    {'W', 3, bits_of({0x02, 0x01, 0x1A, 0x06, 0x1B})},
    {'C', 2, bits_of({0x04, 0x08, 0x17})},
    {'U', 3, bits_of({0x06, 0x0A})},
    {'H', 1, bits_of({0x04, 0x08})},
    {'Y', 2, bits_of({0x02, 0x06, 0x20})},
    {'S', 1, bits_of({0x14, 0x17})},
    {'O', 1, bits_of({0x06, 0x0A})},
    {'Z', 1, bits_of({0x04, 0x06})},
    {'I', 2, bits_of({0x26, 0x23, 0x27})},
    {'G', 1, bits_of({0x02, 0x06})},
    {'A', 5, kWithAttributes},
    {'X', 5, kWithAttributes | bits_of({0x30, 0x32, 0x33, 0x34, 0x35})},
});

}  // namespace

Result<Metadata> Metadata::parse(ReadRange read) {
  HP_TRY(const std::string head, read(0, 16));
  if (!head.starts_with("BSJB") || head.size() != 16) return fail("the metadata has no signature");
  uint64_t at = 16 + uint64_t{ByteReader(std::string_view(head).substr(12)).read<uint32_t>()} + 4;
  HP_TRY(const std::string count, read(at - 2, 2));

  Metadata metadata;
  Extent tables, pdb_stream;
  for (size_t left = std::min<size_t>(ByteReader(count).read<uint16_t>(), kMaxStreams); left > 0; --left) {
    HP_TRY(const std::string header, read(at, 28));
    ByteReader reader(header);
    const Extent stream{reader.read<uint32_t>(), reader.read<uint32_t>()};
    const std::string_view name = reader.c_string();
    if (!reader.ok()) return fail("the metadata has a bad stream header");
    at += 8 + (name.size() + 4) / 4 * 4;
    if (name == "#~" || name == "#-") tables = stream;
    if (name == "#Pdb") pdb_stream = stream;
    if (name == "#Strings") metadata.strings_ = stream;
    if (name == "#Blob") metadata.blobs_ = stream;
    if (name == "#GUID") metadata.guids_ = stream;
  }
  metadata.read_ = std::move(read);
  HP_CHECK(metadata.locate_tables(tables, pdb_stream));
  return metadata;
}

Result<> Metadata::locate_tables(Extent stream, Extent pdb_stream) {
  const auto read_counts = [](ByteReader& reader, uint64_t present, std::array<uint32_t, kTables>& counts) {
    for (size_t table = 0; table < kTables; ++table) {
      if ((present >> table & 1) != 0) counts[table] = std::min(reader.read<uint32_t>(), kMaxRows);
    }
  };
  const std::string head = read_in(stream, 0, 24 + 4 * kTables);
  ByteReader reader(head);
  reader.skip(6);
  heap_sizes_ = reader.read<uint8_t>();
  reader.skip(1);
  const auto present = reader.read<uint64_t>();
  reader.skip(8);
  read_counts(reader, present, rows_);

  indexed_rows_ = rows_;
  const std::string of_assembly = read_in(pdb_stream, 24, 8 + 4 * kTables);
  ByteReader assembly_counts(of_assembly);
  read_counts(assembly_counts, assembly_counts.read<uint64_t>(), indexed_rows_);

  uint64_t offset = reader.offset();
  for (size_t table = 0; table < kColumns.size(); ++table) {
    table_offsets_[table] = stream.offset + offset;
    for (const char column : kColumns[table])
      offset += uint64_t{rows_[table]} * (widths_[column] = width_of(column));
  }
  if (!reader.ok() || offset > stream.size) return fail("the metadata's tables are cut");
  return {};
}

uint8_t Metadata::width_of(char column) const {
  if (column == '2' || column == '4') return column - '0';
  if (const size_t heap = std::string_view("sgb").find(column); heap != std::string_view::npos)
    return (heap_sizes_ >> heap & 1) != 0 ? 4 : 2;
  const IndexColumn& index = *std::ranges::find(kIndexes, column, &IndexColumn::letter);
  for (uint64_t left = index.tables; left != 0; left &= left - 1) {
    if (indexed_rows_[std::countr_zero(left)] >> (16 - index.tag_bits) != 0) return 4;
  }
  return 2;
}

std::string Metadata::read_in(Extent heap, uint64_t offset, uint64_t most) const {
  if (offset >= heap.size) return "";
  return read_(heap.offset + offset, std::min(most, heap.size - offset)).value_or("");
}

Metadata::Row Metadata::row(Table table, uint32_t number) const {
  if (number == 0 || number > rows(table)) return {};
  const std::string_view columns = kColumns[std::to_underlying(table)];
  uint64_t size = 0;
  for (const char column : columns) size += widths_[column];
  const std::string bytes =
      read_(table_offsets_[std::to_underlying(table)] + (number - 1) * size, size).value_or("");
  ByteReader reader(bytes);
  Row values{};
  for (size_t at = 0; at < columns.size(); ++at)
    values[at] = widths_[columns[at]] == 4 ? reader.read<uint32_t>() : reader.read<uint16_t>();
  return values;
}

uint32_t Metadata::first_row_from(Table table, size_t column, uint32_t value) const {
  uint32_t low = 1;
  for (uint32_t high = rows(table) + 1; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    if (row(table, middle)[column] < value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::string Metadata::text(uint32_t index) const {
  const std::string bytes = read_in(strings_, index, kMaxTextBytes);
  return bytes.substr(0, bytes.find('\0'));
}

std::string Metadata::blob(uint32_t index) const {
  const std::string head = read_in(blobs_, index, 4);
  ByteReader reader(head);
  const uint32_t size = read_compressed(reader);
  return reader.ok() && size <= kMaxBlobBytes ? read_in(blobs_, uint64_t{index} + reader.offset(), size) : "";
}

std::string Metadata::guid(uint32_t index) const {
  return index == 0 ? "" : read_in(guids_, (index - 1) * uint64_t{16}, 16);
}

uint32_t read_compressed(ByteReader& reader) {
  uint32_t value = reader.read<uint8_t>();
  if (value < 0x80) return value;
  if (value >= 0xE0) reader.invalidate();
  int more = value < 0xC0 ? 1 : 3;
  for (value &= 0x3F; more > 0; --more) value = value << 8 | reader.read<uint8_t>();
  return value;
}

ReadRange range_reader(std::string_view bytes) {
  return [bytes](uint64_t offset, size_t size) -> Result<std::string> {
    if (offset > bytes.size() || size > bytes.size() - offset) return fail("the metadata is cut");
    return std::string(bytes.substr(offset, size));
  };
}

}  // namespace hotprobe::dotnet::pdb

// The tables and heaps of an assembly or a portable PDB, after ECMA-335 II.22 and II.24.
#pragma once

#include <array>
#include <string>
#include <utility>

#include "base/bytes.h"
#include "dotnet/pdb/pe_file.h"

namespace hotprobe::dotnet::pdb {

// Those that hotprobe reads.
enum class Table : uint8_t {
  type_ref = 0x01,
  type = 0x02,
  field = 0x04,
  method = 0x06,
  member_ref = 0x0A,
  assembly = 0x20,
  nested_type = 0x29,
  generic_parameter = 0x2A,
  custom_debug_information = 0x37,
};

// It keeps only where things are, and reads each row when it is asked for. What cannot be read is zero or
// empty.
class Metadata {
 public:
  using Row = std::array<uint32_t, 9>;
  struct Extent {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  // The offsets of `read` count from the signature.
  static Result<Metadata> parse(ReadRange read);

  uint32_t rows(Table table) const { return rows_[std::to_underlying(table)]; }
  // Numbers begin at 1.
  Row row(Table table, uint32_t number) const;
  // For a column that the table is sorted by; one more than rows() if all values are less.
  uint32_t first_row_from(Table table, size_t column, uint32_t value) const;

  std::string text(uint32_t index) const;
  std::string blob(uint32_t index) const;
  std::string guid(uint32_t index) const;
  Extent strings() const { return strings_; }

 private:
  static constexpr size_t kTables = 64;

  Metadata() = default;
  Result<> locate_tables(Extent stream, Extent pdb_stream);
  uint8_t width_of(char column) const;
  std::string read_in(Extent heap, uint64_t offset, uint64_t most) const;

  ReadRange read_;
  Extent strings_, blobs_, guids_;
  uint8_t heap_sizes_ = 0;
  std::array<uint32_t, kTables> rows_{};
  std::array<uint32_t, kTables> indexed_rows_{};  // a PDB also refers to the rows of its assembly
  std::array<uint64_t, kTables> table_offsets_{};
  std::array<uint8_t, 128> widths_{};  // by the letter of a column
};

// ECMA-335 II.23.2: big-endian, with the length in the top bits.
uint32_t read_compressed(ByteReader& reader);

// The bytes must outlive it.
ReadRange range_reader(std::string_view bytes);

}  // namespace hotprobe::dotnet::pdb

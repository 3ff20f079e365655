// Source lines from a portable PDB, after dotnet/runtime's docs/design/specs/PortablePdb-Metadata.md.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/result.h"

namespace hotprobe::dotnet::pdb {

// A GUID and a stamp, which an assembly shares with the PDB of the same build.
using PdbId = std::array<uint8_t, 20>;

// What the runtime's IL maps hold in place of an offset.
constexpr uint32_t kNoIlOffset = 0xFFFFFFFF;
constexpr uint32_t kPrologIlOffset = 0xFFFFFFFE;
constexpr uint32_t kEpilogIlOffset = 0xFFFFFFFD;

struct SourceLine {
  std::string file;  // as the compiler saw it; valid UTF-8
  uint32_t line = 0;
  bool operator==(const SourceLine&) const = default;
};

class PortablePdb {
 public:
  static Result<PortablePdb> parse(std::string bytes);

  const PdbId& id() const { return id_; }
  size_t size_bytes() const { return bytes_.size(); }

  // The statement that holds `il_offset`. Code that the compiler hides counts as the statement before it, or
  // as the method's first. For an async method or an iterator, the token is that of its MoveNext.
  std::optional<SourceLine> find(uint32_t method_token, uint32_t il_offset) const;
  // The await at which an async method's state machine has stopped with that state.
  std::optional<SourceLine> find_await(uint32_t method_token, uint32_t state) const;

 private:
  struct Table {
    size_t offset = 0;  // in bytes_
    uint32_t rows = 0;
    size_t row_size = 0;
  };

  PortablePdb() = default;
  Result<> locate_tables(std::string_view stream);
  std::string_view row(const Table& table, uint32_t number) const;
  std::string_view blob(uint32_t index) const;
  std::string document_name(uint32_t document) const;

  std::string bytes_;
  PdbId id_{};
  size_t blobs_offset_ = 0;
  size_t blobs_size_ = 0;
  bool wide_blob_index_ = false;
  bool wide_document_index_ = false;
  Table documents_;
  Table methods_;
};

// Null if the assembly has none.
using FindPdb = std::function<const PortablePdb*(const std::string& assembly_path)>;

}  // namespace hotprobe::dotnet::pdb

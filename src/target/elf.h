#pragma once

#include <elf.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace hotprobe::target {

struct ElfSymbol {
  uint64_t address = 0;
  uint64_t size = 0;
  uint32_t name = 0;  // offset into SymbolTable::names
  uint8_t type = 0;   // STT_FUNC and so on
};

struct SymbolTable {
  std::vector<ElfSymbol> symbols;  // the defined ones
  std::string names;
  std::string_view name_of(const ElfSymbol& symbol) const;
};

struct ElfBytes {
  uint64_t address = 0;
  std::string bytes;
};

// A 64-bit little-endian ELF file from a target. Its parts are copied when asked for, never mapped, so that
// the file cannot hurt us by shrinking. Addresses are those of the file, before loading.
class ElfFile {
 public:
  static Result<ElfFile> from_file(Fd file);
  static Result<ElfFile> from_bytes(std::string bytes);

  std::optional<uint64_t> address_of_offset(uint64_t offset) const;
  // Up to `size` bytes; fewer at the end of the segment.
  std::string read_at_address(uint64_t address, uint64_t size) const;

  bool has_section(std::string_view name) const { return find_section(name) != nullptr; }
  std::optional<ElfBytes> section(std::string_view name) const;
  // Its address and size, also of one like .bss that has no bytes in the file.
  std::optional<std::pair<uint64_t, uint64_t>> section_extent(std::string_view name) const;
  // `type` is SHT_SYMTAB or SHT_DYNSYM.
  SymbolTable symbols(uint32_t type) const;
  std::string build_id() const;  // hex
  // Of the headers that this object keeps.
  size_t size_bytes() const {
    return segments_.capacity() * sizeof(Elf64_Phdr) + sections_.size() * sizeof(Elf64_Shdr) +
           section_names_.size();
  }

 private:
  using Reader = std::function<Result<std::string>(uint64_t offset, size_t size)>;
  static Result<ElfFile> parse(Reader reader, uint64_t size);
  ElfFile() = default;
  std::string read(uint64_t offset, uint64_t size) const;
  const Elf64_Shdr* find_section(std::string_view name) const;

  Reader reader_;
  uint64_t size_ = 0;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  std::string section_names_;
};

}  // namespace hotprobe::target

#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace hotprobe::dotnet::pdb {

// Gives exactly `size` bytes of the assembly's file.
using ReadRange = std::function<Result<std::string>(uint64_t offset, size_t size)>;

// The headers of an IL-only or ReadyToRun assembly. Offsets are those of the file.
class PeFile {
 public:
  static Result<PeFile> parse(ReadRange read);

  // Up to `limit` bytes; empty if it has none.
  Result<std::string> read_debug_entries(size_t limit) const;
  // Fails if it has none, or more than `limit` bytes.
  Result<std::string> read_metadata(size_t limit) const;

  // Precompiled code. Each exception handler is a function of its own.
  struct Function {
    uint64_t offset = 0;
    uint32_t size = 0;
    bool operator==(const Function&) const = default;
  };
  std::optional<Function> function_at(uint64_t offset) const;

 private:
  struct Directory {
    uint32_t address = 0;
    uint32_t size = 0;
  };
  struct Section {
    std::array<char, 8> name;
    uint32_t virtual_size;
    uint32_t address;
    uint32_t file_size;
    uint32_t file_offset;
    std::array<uint32_t, 4> unused;
  };

  PeFile() = default;
  Result<std::string> read_at_address(uint64_t address, size_t size) const;

  ReadRange read_;
  Directory functions_;
  Directory debug_;
  Directory managed_;
  std::vector<Section> sections_;
};

}  // namespace hotprobe::dotnet::pdb

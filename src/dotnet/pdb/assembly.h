// From an assembly to its portable PDB, after dotnet/runtime's docs/design/specs/PE-COFF.md.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "dotnet/pdb/pe_file.h"
#include "dotnet/pdb/portable_pdb.h"

namespace hotprobe::dotnet::pdb {

constexpr size_t kLargestPdb = 64 << 20;

// Gives a whole file of the assembly's folder, if it has at most `limit` bytes.
using ReadNeighbour = std::function<Result<std::string>(const std::string& file_name, size_t limit)>;

struct DebugDirectory {
  std::optional<PdbId> id;  // none: the assembly was built without a portable PDB
  std::string pdb_name;     // a file name, never a path; may be empty
  uint32_t embedded_offset = 0;
  uint32_t embedded_size = 0;  // 0: no PDB is embedded
};

// Reads a few hundred bytes of an IL-only or ReadyToRun image.
Result<DebugDirectory> read_debug_directory(const ReadRange& read);

// The embedded PDB, else the one beside the assembly. Fails with ENOENT where the assembly has none, with
// the error of `read_neighbour`, or because the PDB is corrupt or belongs to another build.
Result<PortablePdb> load_pdb(const ReadRange& read, const ReadNeighbour& read_neighbour);

}  // namespace hotprobe::dotnet::pdb

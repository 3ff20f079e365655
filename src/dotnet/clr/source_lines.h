#pragma once

#include <map>
#include <memory>
#include <span>

#include "dotnet/code/code_map.h"
#include "dotnet/pdb/portable_pdb.h"
#include "target/process.h"

namespace hotprobe::dotnet::clr {

using pdb::FindPdb;

// The portable PDBs of a target's assemblies, each looked for once. The process and the builder must outlive
// it.
FindPdb pdbs_of(const target::Process& process, std::span<const target::Mapping> maps,
                profile::RecordingBuilder& builder);

FindLine lines_from(FindPdb find_pdb);

}  // namespace hotprobe::dotnet::clr

#pragma once

#include <map>
#include <memory>
#include <span>

#include "dotnet/pdb/portable_pdb.h"
#include "profile/builder.h"
#include "target/process.h"

namespace hotprobe::dotnet::clr {

// The portable PDBs of a target's assemblies, each looked for once.
class SourceLines {
 public:
  SourceLines(const target::Process& process, std::span<const target::Mapping> maps,
              profile::RecordingBuilder& builder);

  // Null if it has none.
  const pdb::PortablePdb* pdb_of(const std::string& assembly_path);

 private:
  Result<pdb::PortablePdb> load(const std::string& assembly_path) const;

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  std::map<std::string, target::Mapping> replaced_;
  std::map<std::string, std::unique_ptr<pdb::PortablePdb>> pdbs_;
  size_t loaded_bytes_ = 0;
};

}  // namespace hotprobe::dotnet::clr

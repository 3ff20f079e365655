#include "dotnet/clr/source_lines.h"

#include "base/file.h"
#include "base/text.h"
#include "dotnet/pdb/assembly.h"

namespace hotprobe::dotnet::clr {
namespace {

constexpr size_t kMaxLoadedBytes = size_t{128} << 20;
constexpr size_t kMaxAssemblies = 4096;

class SourceLines {
 public:
  SourceLines(const target::Process& process, std::span<const target::Mapping> maps,
              profile::RecordingBuilder& builder);
  const pdb::PortablePdb* pdb_of(const std::string& assembly_path);

 private:
  Result<pdb::PortablePdb> load(const std::string& assembly_path) const;

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  std::map<std::string, target::Mapping> replaced_;
  std::map<std::string, std::unique_ptr<pdb::PortablePdb>> pdbs_;
  size_t loaded_bytes_ = 0;
};

SourceLines::SourceLines(const target::Process& process, std::span<const target::Mapping> maps,
                         profile::RecordingBuilder& builder)
    : process_(process), builder_(builder) {
  for (const target::Mapping& mapping : maps) {
    if (mapping.deleted && mapping.path.ends_with(".dll")) replaced_.emplace(mapping.path, mapping);
  }
}

const pdb::PortablePdb* SourceLines::pdb_of(const std::string& assembly_path) {
  if (const auto known = pdbs_.find(assembly_path); known != pdbs_.end()) return known->second.get();
  if (!assembly_path.starts_with('/') || pdbs_.size() >= kMaxAssemblies) return nullptr;
  auto& slot = pdbs_[assembly_path];
  auto loaded = load(assembly_path);
  if (loaded && loaded_bytes_ + loaded->size_bytes() > kMaxLoadedBytes) {
    loaded = fail("the PDBs of this process pass {}", format_bytes(kMaxLoadedBytes));
  }
  if (loaded) {
    loaded_bytes_ += loaded->size_bytes();
    slot = std::make_unique<pdb::PortablePdb>(std::move(*loaded));
  } else if (loaded.error().error_number != ENOENT && process_.alive()) {
    builder_.add_lasting_note(
        fmt::format("no source lines for {}: {}", base_name(assembly_path), loaded.error().message));
  }
  return slot.get();
}

Result<pdb::PortablePdb> SourceLines::load(const std::string& assembly_path) const {
  HP_TRY(const target::RootFs root, process_.root());
  // After a deployment in place, the file of that name is another build than the one that runs.
  const auto mapping = replaced_.find(assembly_path);
  HP_TRY(const Fd assembly, mapping != replaced_.end() ? process_.open_mapped_file(mapping->second)
                                                       : root.open_file(assembly_path));
  const std::string folder = assembly_path.substr(0, assembly_path.rfind('/') + 1);
  return pdb::load_pdb(
      [&](uint64_t offset, size_t size) { return read_range(assembly.get(), offset, size); },
      [&](const std::string& name, size_t limit) { return root.read_file(folder + name, limit); });
}

}  // namespace

FindPdb pdbs_of(const target::Process& process, std::span<const target::Mapping> maps,
                profile::RecordingBuilder& builder) {
  return [pdbs = std::make_shared<SourceLines>(process, maps, builder)](const std::string& path) {
    return pdbs->pdb_of(path);
  };
}

FindLine lines_from(FindPdb find_pdb) {
  return [find_pdb = std::move(find_pdb)](const Code& code, uint32_t il_offset, profile::Frame& frame) {
    const pdb::PortablePdb* pdb = find_pdb(code.module->path);
    if (auto line = pdb != nullptr ? pdb->find(code.token, il_offset) : std::nullopt) {
      frame.file = std::move(line->file);
      frame.line = line->line;
    }
  };
}

}  // namespace hotprobe::dotnet::clr

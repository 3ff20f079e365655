#include "unwind/address_space.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>

#include "arch/instructions.h"
#include "base/pacing.h"
#include "base/text.h"
#include "target/symbol_cache.h"
#include "unwind/moved_code.h"

namespace hotprobe::unwind {
namespace {

using target::ElfFile;
using target::Mapping;

constexpr size_t kMaxModuleBytes = size_t{256} << 20;
constexpr size_t kMaxCachedSites = 50'000;
constexpr size_t kMaxModules = 512;  // each keeps a descriptor

// The kernel gives every process the same one.
Result<ElfFile> own_vdso() {
  const auto* start = reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR));
  if (start == nullptr) return fail("no vDSO");
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(start);
  return ElfFile::from_bytes({start, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)});
}

std::optional<ElfFile> parse_elf(Result<Fd> file) {
  if (!file) return std::nullopt;
  auto elf = ElfFile::from_file(std::move(*file));
  return elf ? std::optional(std::move(*elf)) : std::nullopt;
}

}  // namespace

AddressSpace::AddressSpace(const target::Process& process, profile::RecordingBuilder& builder,
                           const JitCode& jit_code)
    : process_(process), builder_(builder), jit_code_(jit_code) {
  refresh_if_older_than(0);
}

void AddressSpace::refresh_if_older_than(int64_t age_ns) {
  // Reading them holds up the target's mmap calls and our own samples, and many mappings take long.
  constexpr int64_t kPausePerReading = 10;
  if (unix_ns() - read_at_ns_ < std::max(age_ns, pause_ns_)) return;
  read_at_ns_ = unix_ns();
  const Pacing pacing(kPausePerReading);
  auto maps = process_.maps();
  pause_ns_ = pacing.pause_ns();
  // What we knew stays useful for the last samples of a process that has exited.
  if (!maps || maps->empty()) return;

  std::vector<Region> regions;
  size_t modules_kept = 0;
  for (size_t index = 0; index < maps->size(); ++index) {
    if (!(*maps)[index].executable) continue;
    const auto moved = find_moved_code(*maps, index);
    const Mapping& mapping = moved ? moved->as_loaded : (*maps)[index];
    const Region* old = find_region(mapping.start);
    if (old != nullptr && old->mapping == mapping) {
      regions.push_back(*old);
    } else {
      regions.push_back({mapping, moved.has_value(), moved ? load_module(moved->neighbour) : nullptr});
    }
    if (regions.back().module != nullptr) ++modules_kept;
  }
  const size_t modules_before =
      std::ranges::count_if(regions_, [](const Region& r) { return r.module != nullptr; });
  if (modules_kept != modules_before) sites_.clear();
  regions_ = std::move(regions);
}

const AddressSpace::Region* AddressSpace::find_region(uint64_t address) const {
  const auto after =
      std::ranges::upper_bound(regions_, address, {}, [](const Region& r) { return r.mapping.start; });
  return after != regions_.begin() && address < after[-1].mapping.end ? &after[-1] : nullptr;
}

const Mapping* AddressSpace::code_mapping(uint64_t address) const {
  const Region* region = find_region(address);
  return region != nullptr ? &region->mapping : nullptr;
}

const NativeSite* AddressSpace::native_site(uint64_t address) {
  const Region* found = find_region(address);
  if (found == nullptr) return nullptr;
  Region& region = regions_[found - regions_.data()];
  if (!std::exchange(region.examined, true)) region.module = load_module(region.mapping);
  if (region.module == nullptr) return nullptr;
  if (const auto known = sites_.find(address); known != sites_.end()) return &known->second;

  const NativeModule& module = *region.module;
  const auto in_file = module.elf().address_of_offset(address - region.mapping.start + region.mapping.offset);
  // A runtime's own code can follow the ELF segments in one file.
  if (!in_file) return nullptr;
  if (sites_.size() >= kMaxCachedSites) sites_.clear();
  const std::optional<uint64_t> start = module.eh_frame().function_start(*in_file);
  NativeSite site{.frame = builder_.intern_frame(module.frame_at(*in_file)),
                  .rule = module.eh_frame().rule_at(*in_file),
                  .in_libc = module.name().starts_with("libc.") || module.name().starts_with("ld-musl"),
                  .starts_function = start == in_file,
                  .function = start ? address - (*in_file - *start) : 0};
  // A return address is looked up one byte early.
  if (const auto offset =
          site.rule ? std::nullopt
                    : arch::registers_of_signal_frame(module.elf().read_at_address(*in_file + 1, 8)))
    site.rule = FrameRule::of_signal_frame(*offset);
  return &sites_.emplace(address, std::move(site)).first->second;
}

std::string AddressSpace::prologue_at(uint64_t address) const {
  const Region* region = find_region(address);
  if (region == nullptr || region->module == nullptr) return "";
  const NativeModule& module = *region->module;
  const auto in_file =
      module.elf().address_of_offset(address - region->mapping.start + region->mapping.offset);
  const auto start = in_file ? module.eh_frame().function_start(*in_file) : std::nullopt;
  return start ? module.elf().read_at_address(*start, arch::kMaxPrologueBytes) : "";
}

const NativeModule* AddressSpace::load_module(const Mapping& mapping) {
  if (mapping.path.empty() || jit_code_.owns(mapping)) return nullptr;
  const std::pair key(mapping.inode, mapping.path);
  if (const auto known = modules_.find(key); known != modules_.end()) return known->second.get();
  if (modules_.size() >= kMaxModules || module_bytes_ >= kMaxModuleBytes) {
    builder_.add_lasting_note(
        "the process has too many or too large libraries; frames in some of them have no names");
    return nullptr;
  }

  auto& module = modules_[key];
  auto elf = open_elf(mapping);
  if (!elf) return nullptr;
  std::vector<profile::Module>& listed = builder_.chunk().processes.front().modules;
  const auto entry = std::ranges::find(listed, mapping.path, &profile::Module::path);
  if (entry != listed.end()) entry->build_id = elf->build_id();
  const auto debug_file = open_debug_file(mapping, *elf);
  std::string name(mapping.path == "[vdso]" ? "vdso" : base_name(mapping.path));
  if (name.contains("hotprobe-")) name = "hotprobe";  // staged under a new name each time
  module = std::make_unique<NativeModule>(std::move(name), std::move(*elf), debug_file);
  module_bytes_ += module->size_bytes();
  return module.get();
}

std::optional<ElfFile> AddressSpace::open_elf(const Mapping& mapping) const {
  if (mapping.path != "[vdso]") return parse_elf(process_.open_mapped_file(mapping));
  auto vdso = own_vdso();
  return vdso ? std::optional(std::move(*vdso)) : std::nullopt;
}

// Beside the library, where dotnet-symbol puts it, or by build id in the target's root, in ours or in our
// cache.
std::optional<ElfFile> AddressSpace::open_debug_file(const Mapping& mapping, const ElfFile& elf) const {
  const std::string id = elf.build_id();
  if (id.size() < 4 || elf.has_section(".symtab")) return std::nullopt;
  const std::string by_id =
      fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2));
  const auto self = target::Process::open(getpid());
  for (const target::Process* owner : {&process_, self ? &*self : &process_}) {
    const auto root = owner->root();
    if (!root) continue;
    for (const std::string& path : {mapping.path + ".dbg", by_id, target::cached_symbols_path(id)}) {
      if (auto file = parse_elf(root->open_file(path)); file && file->build_id() == id) return file;
    }
  }
  return std::nullopt;
}

}  // namespace hotprobe::unwind

#include "dotnet/live/perf_code.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/pacing.h"
#include "dotnet/pdb/pe_file.h"

namespace hotprobe::dotnet::live {
namespace {

using SiteKind = unwind::JitSite::Kind;

constexpr size_t kMaxMethods = 50'000;
constexpr int64_t kRefreshOnMissNs = 100 * kMillisecond;

}  // namespace

PerfCode::PerfCode(const target::Process& process, clr::FindPdb find_pdb, CodeMap* map,
                   objects::CodeFinder* finder, profile::RecordingBuilder& builder)
    : process_(process),
      map_(map),
      finder_(finder),
      builder_(builder),
      address_space_(process, builder, *this),
      memory_(openat(process.folder(), "mem", O_RDONLY | O_CLOEXEC)) {
  if (map != nullptr) map->set_find_line(clr::lines_from(std::move(find_pdb)));
}

std::string PerfCode::read_code(uint64_t address) const {
  std::string bytes(arch::kMaxPrologueBytes, '\0');
  bytes.resize(
      std::max<ssize_t>(0, pread(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address))));
  return bytes;
}

const target::Mapping* PerfCode::mapping_of(uint64_t address) {
  if (address_space_.code_mapping(address) == nullptr) address_space_.refresh_if_older_than(kRefreshOnMissNs);
  return address_space_.code_mapping(address);
}

std::optional<PerfCode::Extent> PerfCode::precompiled_function(const target::Mapping& mapping,
                                                               uint64_t address) const {
  const auto file = process_.open_mapped_file(mapping);
  if (!file) return std::nullopt;
  const auto assembly = dotnet::pdb::PeFile::parse(
      [&](uint64_t offset, size_t size) { return read_range(file->get(), offset, size); });
  const uint64_t offset = address - mapping.start + mapping.offset;
  const auto function = assembly ? assembly->function_at(offset) : std::nullopt;
  if (!function) return std::nullopt;
  return Extent{address - (offset - function->offset), function->size};
}

unwind::JitSite PerfCode::outline(uint64_t address) {
  if (const auto known = outlines_.find(address); known != outlines_.end()) return known->second;
  const target::Mapping* mapping = mapping_of(address);
  if (mapping == nullptr || !mapping->path.ends_with(".dll")) return {};
  if (outlines_.size() >= kMaxMethods) outlines_.clear();
  unwind::JitSite& site = outlines_[address];
  if (const auto function = precompiled_function(*mapping, address))
    site = {.method_start = function->start, .prologue = arch::decode_prologue(read_code(function->start))};
  return site;
}

// What is found there now is taken to have been there a moment ago, when the sample was.
const Code* PerfCode::look_up(uint64_t address, int64_t time_ns) {
  constexpr int64_t kAskAgainNs = 200 * kMillisecond;
  // A search that finds nothing is the longest.
  constexpr int64_t kPausePerSearch = 50;
  if (stubs_.size() >= kMaxMethods) stubs_.clear();
  if (stubs_.contains(address) && !stubs_.at(address).passed()) return nullptr;
  if (mapping_of(address) != nullptr) finder_->expect_code_at(address);
  const Pacing pacing(kPausePerSearch);
  std::optional<Code> code = finder_->code_at(address);
  if (code) {
    map_->replace(std::move(*code));
  } else {
    stubs_.insert_or_assign(address, Deadline::after(pacing.pause_ns(kAskAgainNs)));
  }
  return map_->find(address, time_ns);
}

unwind::JitSite PerfCode::find(uint64_t address, int64_t time_ns) {
  if (map_ == nullptr || knowledge_ == Knowledge::none_yet) return {};
  const Code* code = map_->find(address, time_ns);
  if (code == nullptr && finder_ != nullptr && process_.alive()) code = look_up(address, time_ns);
  const bool is_known = finder_ != nullptr ? stubs_.contains(address) : knowledge_ == Knowledge::complete;
  if (code == nullptr) return {.kind = is_known ? SiteKind::not_a_method : SiteKind::unknown};
  if (code->size == 0 && !is_in_precompiled(*code, address)) return {};
  // By now, the place of unloaded code may hold other code.
  if (!code->first_bytes && code->end_of_life_ns() > unix_ns()) code->first_bytes = read_code(code->start);
  return clr::site_in(*map_, *code, address, builder_);
}

// The runtime tells neither the size nor the assembly of such a method. The next one that we know of is too
// far a bound: a rundown leaves out precompiled P/Invoke stubs.
bool PerfCode::is_in_precompiled(const Code& code, uint64_t address) {
  const target::Mapping* mapping = mapping_of(code.start);
  if (mapping == nullptr) return true;
  if (address >= mapping->end) return false;
  if (code.assembly.empty()) code.assembly = ManagedModule{mapping->path}.assembly_name();
  return outline(code.start).method_start != code.start || outline(address).method_start == code.start;
}

}  // namespace hotprobe::dotnet::live

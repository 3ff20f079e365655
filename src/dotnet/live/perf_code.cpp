#include "dotnet/live/perf_code.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "dotnet/pdb/pe_file.h"

namespace hotprobe::dotnet::live {
namespace {

using dotnet::events::Code;
using SiteKind = unwind::JitSite::Kind;

constexpr size_t kMostMethods = 50'000;
constexpr int64_t kRefreshOnMissNs = 100 * kMillisecond;

}  // namespace

PerfCode::PerfCode(const target::Process& process, std::span<const target::Mapping> maps, FindCode find_code,
                   profile::RecordingBuilder& builder)
    : process_(process),
      find_code_(std::move(find_code)),
      builder_(builder),
      address_space_(process, builder, *this),
      source_lines_(process, maps, builder),
      memory_(openat(process.folder(), "mem", O_RDONLY | O_CLOEXEC)) {}

void PerfCode::set_knowledge(Knowledge knowledge) {
  // A rundown names the modules last, so what was described before its end may lack one.
  if (knowledge > knowledge_) methods_.clear();
  knowledge_ = knowledge;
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
  if (outlines_.size() >= kMostMethods) outlines_.clear();
  unwind::JitSite& site = outlines_[address];
  if (const auto function = precompiled_function(*mapping, address))
    site = {.method_start = function->start, .prologue = arch::decode_prologue(read_code(function->start))};
  return site;
}

unwind::JitSite PerfCode::find(uint64_t address, int64_t time_ns) {
  if (!find_code_ || knowledge_ == Knowledge::none_yet) return {};
  const Code* code = find_code_(address, time_ns);
  // A stub has no prologue to go by, and the unwinder knows how to leave one.
  if (code != nullptr && code->kind == dotnet::events::CodeKind::stub)
    return {.kind = SiteKind::not_a_method};
  if (code == nullptr)
    return {.kind = knowledge_ == Knowledge::complete ? SiteKind::not_a_method : SiteKind::unknown};

  Method& method = describe(*code);
  if (address - code->start >= method.size) return {};
  unwind::JitSite site = method.site;
  if (method.pdb != nullptr) site.frame = frame_with_line(*code, method, address);
  return site;
}

PerfCode::Method& PerfCode::describe(const Code& code) {
  if (methods_.size() >= kMostMethods) methods_.clear();
  const auto [entry, is_new] = methods_.try_emplace(code.serial);
  Method& method = entry->second;
  if (!is_new) return method;

  profile::Frame frame = code.frame();
  method.size = code.size > 0 ? code.size : UINT64_MAX;
  if (const target::Mapping* mapping = code.size == 0 ? mapping_of(code.start) : nullptr) {
    frame.module = dotnet::events::ManagedModule{mapping->path}.assembly_name();
    // The next method that we know of is too far a bound: a rundown leaves out precompiled P/Invoke stubs.
    const auto function = precompiled_function(*mapping, code.start);
    method.size = function && function->start == code.start ? function->size : mapping->end - code.start;
  }
  method.site = {
      .kind = SiteKind::method, .frame = builder_.intern_frame(std::move(frame)), .method_start = code.start};
  // By now, the place of unloaded code may hold other code.
  if (code.end_of_life_ns() == dotnet::events::kForEver)
    method.site.prologue = arch::decode_prologue(read_code(code.start));
  if (!code.il_map.empty() && code.module && code.module->path.starts_with('/'))
    method.pdb = source_lines_.pdb_of(code.module->path);
  return method;
}

unwind::FrameKey PerfCode::frame_with_line(const Code& code, Method& method, uint64_t address) {
  const auto il_offset = code.il_offset_at(address);
  if (!il_offset) return method.site.frame;
  const auto [entry, is_new] = method.frame_by_il_offset.try_emplace(*il_offset, method.site.frame);
  if (auto line = is_new ? method.pdb->find(code.token, *il_offset) : std::nullopt) {
    profile::Frame frame = code.frame();
    frame.file = std::move(line->file);
    frame.line = line->line;
    entry->second = builder_.intern_frame(std::move(frame));
  }
  return entry->second;
}

}  // namespace hotprobe::dotnet::live

#include "dotnet/code/code_map.h"

#include <algorithm>

#include "dotnet/names/method_name.h"

namespace hotprobe::dotnet {
namespace {

constexpr uint32_t kLongestUnsizedCode = 64 << 10;
constexpr size_t kMaxCandidates = 4096;  // bounds the search where one place is reused again and again
constexpr size_t kMaxDeadNeighbours = 256;
constexpr size_t kEntryOverhead = 160;  // of a container's node, the allocator and what readers add

bool alive_at(const Code& code, int64_t time_ns) {
  return code.load_ns <= time_ns && time_ns <= code.end_of_life_ns();
}

size_t footprint(const Code& code) {
  return kEntryOverhead + sizeof(Code) + code.type_name.size() + code.method_name.size() +
         code.il_map.size() * sizeof(IlMapEntry);
}

}  // namespace

std::string_view ManagedModule::assembly_name() const {
  std::string_view name = path;
  name.remove_prefix(name.find_last_of("/\\") + 1);
  if (name.ends_with(".dll") || name.ends_with(".exe")) name.remove_suffix(4);
  return name;
}

int64_t Code::end_of_life_ns() const {
  return module ? std::min(unload_ns, module->unload_ns) : unload_ns;
}

profile::Frame Code::frame() const {
  if (kind == CodeKind::stub) return names::stub_frame(method_name);
  if (kind == CodeKind::dynamic) return names::dynamic_method_frame(method_name);
  if (kind == CodeKind::lost) return {.function = "[unloaded code]"};
  return names::method_frame(type_name, method_name,
                             module && assembly.empty() ? module->assembly_name() : assembly);
}

std::optional<uint32_t> Code::il_offset_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(il_map, address - start, {}, &IlMapEntry::native_offset);
  if (after == il_map.begin()) return std::nullopt;
  return std::prev(after)->il_offset;
}

bool CodeMap::reserve(size_t bytes) {
  const bool fits = bytes <= byte_limit_ - bytes_;
  if (fits) bytes_ += bytes;
  overflowed_ |= !fits;
  return fits;
}

void CodeMap::add(Code code, int64_t seen_ns) {
  earliest_unload_ns_ = std::min(earliest_unload_ns_, code.unload_ns);
  const auto next = code_.upper_bound(code.start);
  auto entry = next;
  for (size_t tried = 0; entry != code_.begin() && tried < kMaxCandidates; ++tried) {
    Code& known = (--entry)->second;
    if (known.start != code.start) break;
    if (known.method_id != code.method_id || known.method_name != code.method_name) continue;
    if (!alive_at(known, seen_ns)) continue;
    if (known.load_ns == kSinceEver) known.load_ns = code.load_ns;
    known.unload_ns = std::min(known.unload_ns, code.unload_ns);
    if (known.size == 0 && code.size > 0) {
      known.size = code.size;
      known.token = code.token;
      known.module = code.module;
      known.frames.clear();
    }
    return;
  }
  if (!reserve(footprint(code))) return;
  const uint64_t start = code.start;
  code_.emplace_hint(next, start, std::move(code));
}

void CodeMap::replace(Code code) {
  const uint64_t start = code.start;
  if (start + code.size < start) return;
  // Live ranges do not overlap, so without dead ones only the nearest can reach into it.
  size_t earlier_left = earliest_unload_ns_ == kForEver ? 1 : kMaxDeadNeighbours;
  for (auto entry = code_.lower_bound(start + code.size); entry != code_.begin() && earlier_left > 0;) {
    const Code& old = (--entry)->second;
    if (old.start < start) --earlier_left;
    if (old.start + old.size <= start) continue;
    if (const int64_t end_ns = old.end_of_life_ns(); end_ns != kForEver) {
      code.load_ns = std::max(code.load_ns, end_ns + 1);
    } else {
      bytes_ -= footprint(old);
      entry = code_.erase(entry);
    }
  }
  if (!reserve(footprint(code))) return;
  earliest_unload_ns_ = std::min(earliest_unload_ns_, code.unload_ns);
  code_.emplace(start, std::move(code));
}

void CodeMap::set_il_map(uint64_t start, uint64_t method_id, std::vector<IlMapEntry> il_map) {
  const auto next = code_.upper_bound(start);
  if (next == code_.begin()) return;
  Code& code = std::prev(next)->second;
  if (code.start != start || code.method_id != method_id || !code.il_map.empty()) return;
  if (!reserve(il_map.size() * sizeof(IlMapEntry))) return;
  std::ranges::stable_sort(il_map, {}, &IlMapEntry::native_offset);
  code.il_map = std::move(il_map);
}

std::shared_ptr<ManagedModule> CodeMap::module_entry(uint64_t id, int64_t time_ns) {
  const auto known = modules_.find(id);
  if (known != modules_.end() && time_ns <= known->second->unload_ns) return known->second;
  if (known != modules_.end()) bytes_ -= known->second->path.size();
  if (known == modules_.end() && !reserve(kEntryOverhead + sizeof(ManagedModule))) return nullptr;
  return modules_[id] = std::make_shared<ManagedModule>();
}

std::shared_ptr<const ManagedModule> CodeMap::module(uint64_t id, int64_t time_ns) {
  return module_entry(id, time_ns);
}

void CodeMap::name_module(uint64_t id, int64_t time_ns, std::string path) {
  const auto entry = module_entry(id, time_ns);
  if (entry && entry->path.empty() && reserve(path.size())) entry->path = std::move(path);
}

void CodeMap::unload_module(uint64_t id, int64_t time_ns) {
  if (const auto entry = module_entry(id, time_ns)) entry->unload_ns = time_ns;
  earliest_unload_ns_ = std::min(earliest_unload_ns_, time_ns);
}

void CodeMap::unload_if(int64_t time_ns, const std::function<bool(const Code&)>& is_gone) {
  for (auto& [start, code] : code_) {
    if (code.unload_ns == kForEver && is_gone(code)) code.unload_ns = time_ns;
  }
  earliest_unload_ns_ = std::min(earliest_unload_ns_, time_ns);
}

profile::FrameRef CodeMap::frame_at(const Code& code, uint64_t address,
                                    profile::RecordingBuilder& builder) const {
  const auto il_offset = find_line_ && code.module ? code.il_offset_at(address) : std::nullopt;
  for (const auto& [offset, frame] : code.frames) {
    if (offset == il_offset) return frame;
  }
  profile::Frame frame = code.frame();
  if (il_offset) find_line_(code, *il_offset, frame);
  // A rundown names the modules last.
  const bool is_final = !frame.module.empty() || code.kind != CodeKind::method;
  profile::FrameRef interned = builder.intern_frame(std::move(frame));
  if (is_final) code.frames.emplace_back(il_offset, interned);
  return interned;
}

const Code* CodeMap::find(uint64_t address, int64_t time_ns) const {
  // Ranges that are alive together do not overlap, so only the nearest start can hold the address. Several
  // share it if an unload was missed, or if a rundown lists what came to this place later.
  const Code* best = nullptr;
  auto entry = code_.upper_bound(address);
  for (size_t tried = 0; entry != code_.begin() && tried < kMaxCandidates; ++tried) {
    const Code& code = (--entry)->second;
    if (best != nullptr && code.start != best->start) break;
    if (!alive_at(code, time_ns)) continue;
    if (best == nullptr || code.load_ns > best->load_ns ||
        (code.load_ns == best->load_ns && code.end_of_life_ns() < best->end_of_life_ns()))
      best = &code;
  }
  if (best == nullptr || address - best->start >= (best->size > 0 ? best->size : kLongestUnsizedCode))
    return nullptr;
  return best;
}

void CodeMap::forget_before(int64_t time_ns) {
  if (earliest_unload_ns_ >= time_ns) return;
  earliest_unload_ns_ = kForEver;
  const auto expires = [&](int64_t unload_ns, size_t bytes) {
    if (unload_ns < time_ns) {
      bytes_ -= bytes;
      return true;
    }
    earliest_unload_ns_ = std::min(earliest_unload_ns_, unload_ns);
    return false;
  };
  std::erase_if(code_, [&](const auto& entry) {
    return expires(entry.second.end_of_life_ns(), footprint(entry.second));
  });
  std::erase_if(modules_, [&](const auto& entry) {
    return expires(entry.second->unload_ns,
                   kEntryOverhead + sizeof(ManagedModule) + entry.second->path.size());
  });
}

}  // namespace hotprobe::dotnet

#include "dotnet/clr/code_table.h"

#include <algorithm>

#include "arch/instructions.h"
#include "dotnet/names/method_name.h"

namespace hotprobe::dotnet::clr {
namespace {

using Kind = unwind::JitSite::Kind;
using Status = wire::Method::Status;

constexpr int64_t kAskAgainNs = 500 * kMillisecond;
constexpr size_t kMaxEntries = 200'000;
// Freed ranges overlap only where an address was reused within a few polls.
constexpr int kMaxOverlaps = 64;

void expire(std::unordered_map<uint64_t, int64_t>& asked, int64_t now_ns) {
  std::erase_if(asked,
                [&](const auto& entry) { return entry.second != 0 && now_ns - entry.second > kAskAgainNs; });
  for (auto& [address, time_ns] : asked) time_ns = time_ns == 0 ? now_ns : time_ns;
}

}  // namespace

CodeTable::CodeTable(profile::RecordingBuilder& builder, FindPdb find_pdb)
    : builder_(builder),
      find_pdb_(std::move(find_pdb)),
      nameless_{.kind = Kind::method, .frame = builder.intern_frame({.function = "[unloaded code]"})} {}

unwind::JitSite CodeTable::find(uint64_t address, int64_t time_ns) {
  if (const UnloadedCode* code = find_unloaded(address, time_ns)) {
    if (code->dynamic_name.empty()) return code->site;
    return {.kind = Kind::method,
            .frame = builder_.intern_frame(names::dynamic_method_frame(code->dynamic_name))};
  }
  if (auto entry = live_.upper_bound(address); entry != live_.begin()) {
    --entry;
    if (address - entry->first < entry->second.size)
      return site_with_line(entry->second, entry->first, address);
  }
  // The last address has no range that could hold its answer.
  if (!patient_ || address == UINT64_MAX) return {};
  if (asked_methods_.emplace(address, 0).second) questions_.methods.push_back({address, time_ns});
  return {.kind = Kind::pending};
}

std::optional<bool> CodeTable::calls_lock(uint64_t return_address) {
  if (const auto known = lock_calls_.find(return_address); known != lock_calls_.end()) return known->second;
  if (!patient_) return false;
  if (asked_calls_.emplace(return_address, 0).second) questions_.calls.push_back({return_address, 0});
  return std::nullopt;
}

// Of the code that was freed there after that time, the first.
const CodeTable::UnloadedCode* CodeTable::find_unloaded(uint64_t address, int64_t time_ns) const {
  const UnloadedCode* first = nullptr;
  auto entry = unloaded_.upper_bound(address);
  for (int steps = 0; steps < kMaxOverlaps && entry != unloaded_.begin(); ++steps) {
    const UnloadedCode& code = (--entry)->second;
    if (address - entry->first >= code.size || code.until_ns < time_ns) continue;
    if (first == nullptr || code.until_ns < first->until_ns) first = &code;
  }
  return first;
}

unwind::JitSite CodeTable::site_with_line(Code& code, uint64_t start, uint64_t address) {
  unwind::JitSite site = code.site;
  if (!code.source || (!code.source->lines && !patient_)) return site;
  Source& source = *code.source;
  if (!source.lines) {
    if (asked_il_maps_.emplace(start, 0).second) questions_.il_maps.push_back({start, 0});
    return {.kind = Kind::pending};
  }
  auto line = std::ranges::upper_bound(*source.lines, address - start, {}, &Line::native_offset);
  if (line == source.lines->begin()) return site;
  if (!(--line)->frame) {
    profile::Frame frame = source.frame;
    if (auto found = source.pdb->find(source.token, line->il_offset)) {
      frame.file = std::move(found->file);
      frame.line = found->line;
    }
    line->frame = builder_.intern_frame(std::move(frame));
  }
  site.frame = *line->frame;
  return site;
}

CodeTable::Questions CodeTable::take_questions(int64_t now_ns) {
  expire(asked_methods_, now_ns);
  expire(asked_il_maps_, now_ns);
  expire(asked_calls_, now_ns);
  std::ranges::sort(questions_.methods, {}, &wire::Lookup::address);
  return std::exchange(questions_, {});
}

void CodeTable::add(const MethodRecord& record) {
  const wire::Method& method = record.method;
  const uint64_t address = method.asked.address;
  if (asked_methods_.erase(address) == 0 || method.status == Status::ask_again) return;

  // What the runtime sees there now need not be what ran when the sample was taken.
  const auto loaded = module_load_ns_.find(method.module);
  const bool replaced =
      method.collectible != 0 && loaded != module_load_ns_.end() && loaded->second > method.asked.time_ns;
  const bool vanished =
      method.status == Status::not_a_method && last_module_unload_ns_ > method.asked.time_ns;
  if (method.status == Status::unloaded || replaced || vanished) {
    if (find_unloaded(address, method.asked.time_ns) == nullptr) {
      unloaded_.emplace(address, UnloadedCode{1, method.asked.time_ns, nameless_});
    }
    return;
  }
  if (method.status == Status::not_a_method) return insert(address, {.site = {.kind = Kind::not_a_method}});

  profile::Frame frame = method.status == Status::dynamic
                             ? names::dynamic_method_frame(record.name)
                             : names::method_frame(record.type, record.name, record.assembly);
  Code code{.module = method.module,
            .generic = record.type.contains('[') || record.name.contains('['),
            .site = {.kind = Kind::method, .frame = builder_.intern_frame(frame)}};
  if (address - method.start >= method.size) return insert(address, std::move(code));

  code.size = method.size;
  code.site.method_start = method.start;
  code.site.prologue = arch::decode_prologue({method.first_bytes.data(), method.first_bytes.size()});
  // Code that can be unloaded might be gone by the time that the probe asks for its IL map.
  const bool lasting = method.status == Status::found && method.collectible == 0;
  if (const pdb::PortablePdb* pdb = lasting ? find_pdb_(record.module_path) : nullptr) {
    code.source = std::make_unique<Source>(Source{pdb, method.token, std::move(frame)});
  }
  insert(method.start, std::move(code));
}

void CodeTable::insert(uint64_t start, Code code) {
  if (live_.size() >= kMaxEntries) live_.clear();
  const auto same = live_.find(start);
  if (same != live_.end() && same->second.size == code.size && same->second.site.frame == code.site.frame)
    return;
  if (start + code.size < start) return;
  live_.erase(live_.lower_bound(start), live_.lower_bound(start + code.size));
  lock_calls_.erase(lock_calls_.lower_bound(start), lock_calls_.lower_bound(start + code.size));
  live_.emplace(start, std::move(code));
}

void CodeTable::add(const IlMapRecord& record) {
  asked_il_maps_.erase(record.method_start);
  const auto entry = live_.find(record.method_start);
  if (entry == live_.end() || !entry->second.source) return;
  std::vector<Line>& lines = entry->second.source->lines.emplace();
  for (const wire::IlRange& range : record.ranges) {
    if (range.native_end != range.native_start || range.native_end == 0)
      lines.push_back({range.native_start, range.il_offset});
  }
  std::ranges::stable_sort(lines, {}, &Line::native_offset);
}

void CodeTable::add(const wire::CallCode& record) {
  if (asked_calls_.erase(record.return_address) == 0) return;
  if (lock_calls_.size() >= kMaxEntries) lock_calls_.clear();
  lock_calls_[record.return_address] = arch::ends_with_lock_call({record.bytes.data(), record.bytes.size()});
}

void CodeTable::add(const UnloadRecord& record) {
  if (unloaded_.size() >= kMaxEntries) unloaded_.clear();
  const uint64_t start = record.code.start;
  UnloadedCode code{record.code.size, record.code.time_ns, nameless_, record.name};
  for (auto entry = live_.lower_bound(start); entry != live_.end() && entry->first - start < code.size;) {
    if (entry->first == start && entry->second.site.kind == Kind::method) {
      code.site = entry->second.site;
      code.dynamic_name.clear();
    }
    entry = live_.erase(entry);
  }
  unloaded_.emplace(start, std::move(code));
}

void CodeTable::add(const wire::ModuleLoaded& record) {
  if (module_load_ns_.size() >= kMaxEntries) module_load_ns_.clear();
  module_load_ns_[record.module] = record.time_ns;
}

void CodeTable::add(const wire::ModuleUnloaded& record) {
  last_module_unload_ns_ = record.time_ns;
  if (unloaded_.size() >= kMaxEntries) unloaded_.clear();
  // Stubs go too: they have no module, and some of them were this one's.
  std::erase_if(live_, [&](const auto& entry) {
    const Code& code = entry.second;
    if (code.module != record.module && !code.generic && code.site.kind == Kind::method) return false;
    unloaded_.emplace(entry.first, UnloadedCode{code.size, record.time_ns, code.site});
    return true;
  });
}

void CodeTable::forget_unloaded() {
  unloaded_.clear();
  module_load_ns_.clear();
}

void CodeTable::forget_all() {
  live_.clear();
}

}  // namespace hotprobe::dotnet::clr

#include "dotnet/clr/probe_code.h"

#include <algorithm>

#include "arch/instructions.h"

namespace hotprobe::dotnet::clr {
namespace {

using Kind = unwind::JitSite::Kind;
using Status = wire::Method::Status;

constexpr int64_t kAskAgainNs = 500 * kMillisecond;
constexpr size_t kMaxEntries = 200'000;
constexpr size_t kMaxMapBytes = 64 << 20;

void expire(std::unordered_map<uint64_t, int64_t>& asked, int64_t now_ns) {
  std::erase_if(asked,
                [&](const auto& entry) { return entry.second != 0 && now_ns - entry.second > kAskAgainNs; });
  for (auto& [address, time_ns] : asked) time_ns = time_ns == 0 ? now_ns : time_ns;
}

Code one_address(uint64_t address, CodeKind kind, int64_t unload_ns = kForEver) {
  return {.start = address, .size = 1, .kind = kind, .unload_ns = unload_ns, .begins_at_start = false};
}

}  // namespace

ProbeCode::ProbeCode(profile::RecordingBuilder& builder, FindPdb find_pdb)
    : builder_(builder), find_pdb_(std::move(find_pdb)) {
  forget_all();
}

unwind::JitSite ProbeCode::find(uint64_t address, int64_t time_ns) {
  if (const Code* code = map_.find(address, time_ns)) {
    if (!patient_ || !without_il_map_.contains(code->start)) return site_in(map_, *code, address, builder_);
    if (asked_il_maps_.emplace(code->start, 0).second) questions_.il_maps.push_back({code->start, 0});
    return {.kind = Kind::pending};
  }
  // The last address has no range that could hold its answer.
  if (!patient_ || address == UINT64_MAX) return {};
  if (asked_methods_.emplace(address, 0).second) questions_.methods.push_back({address, time_ns});
  return {.kind = Kind::pending};
}

std::optional<bool> ProbeCode::calls_lock(uint64_t return_address) {
  if (const auto known = lock_calls_.find(return_address); known != lock_calls_.end()) return known->second;
  if (!patient_) return false;
  if (asked_calls_.emplace(return_address, 0).second) questions_.calls.push_back({return_address, 0});
  return std::nullopt;
}

ProbeCode::Questions ProbeCode::take_questions(int64_t now_ns) {
  expire(asked_methods_, now_ns);
  expire(asked_il_maps_, now_ns);
  expire(asked_calls_, now_ns);
  std::ranges::sort(questions_.methods, {}, &wire::Lookup::address);
  return std::exchange(questions_, {});
}

void ProbeCode::add(const MethodRecord& record) {
  const wire::Method& method = record.method;
  const uint64_t address = method.asked.address;
  if (asked_methods_.erase(address) == 0 || method.status == Status::ask_again) return;

  // What the runtime sees there now need not be what ran when the sample was taken.
  const auto loaded = module_load_ns_.find(method.module);
  const bool replaced =
      method.collectible != 0 && loaded != module_load_ns_.end() && loaded->second > method.asked.time_ns;
  const bool vanished =
      method.status == Status::not_a_method && last_module_unload_ns_ > method.asked.time_ns;
  if (map_.overflowed()) forget_all();
  if (method.status != Status::unloaded && !replaced && !vanished) add_method(record);
  if (map_.find(address, method.asked.time_ns) == nullptr)
    map_.add(one_address(address, CodeKind::lost, method.asked.time_ns), method.asked.time_ns);
}

void ProbeCode::add_method(const MethodRecord& record) {
  const wire::Method& method = record.method;
  const uint64_t address = method.asked.address;
  // One answer for each of its addresses that was asked about.
  if (map_.find(address, kForEver) != nullptr) return;
  if (method.status == Status::not_a_method) return map_.replace(one_address(address, CodeKind::stub));

  Code code = one_address(address, method.status == Status::dynamic ? CodeKind::dynamic : CodeKind::method);
  code.token = method.token;
  code.type_name = record.type;
  code.method_name = record.name;
  code.assembly = record.assembly;
  map_.name_module(method.module, kForEver, record.module_path);
  code.module = map_.module(method.module, kForEver);
  if (address - method.start < method.size && method.start + method.size > method.start) {
    code.start = method.start;
    code.size = method.size;
    code.begins_at_start = true;
    code.first_bytes.emplace(method.first_bytes.begin(), method.first_bytes.end());
    lock_calls_.erase(lock_calls_.lower_bound(code.start), lock_calls_.lower_bound(code.start + code.size));
    // Code that can be unloaded might be gone by the time that the probe asks for its IL map.
    const bool lasting = method.status == Status::found && method.collectible == 0;
    if (lasting && find_pdb_(record.module_path) != nullptr) without_il_map_.insert(code.start);
  }
  map_.replace(std::move(code));
}

void ProbeCode::add(const IlMapRecord& record) {
  asked_il_maps_.erase(record.method_start);
  if (without_il_map_.erase(record.method_start) == 0) return;
  std::vector<IlMapEntry> il_map;
  for (const wire::IlRange& range : record.ranges) {
    if (range.native_end != range.native_start || range.native_end == 0)
      il_map.push_back({range.native_start, range.il_offset});
  }
  map_.set_il_map(record.method_start, 0, std::move(il_map));
}

void ProbeCode::add(const wire::CallCode& record) {
  if (asked_calls_.erase(record.return_address) == 0) return;
  if (lock_calls_.size() >= kMaxEntries) lock_calls_.clear();
  lock_calls_[record.return_address] = arch::ends_with_lock_call({record.bytes.data(), record.bytes.size()});
}

void ProbeCode::add(const UnloadRecord& record) {
  if (map_.overflowed()) forget_all();
  const wire::CodeUnloaded& freed = record.code;
  Code code = one_address(freed.start, record.name.empty() ? CodeKind::lost : CodeKind::dynamic);
  code.method_name = record.name;
  const Code* known = map_.find(freed.start, kForEver);
  if (known != nullptr && known->start == freed.start && known->kind != CodeKind::stub) code = *known;
  code.size = std::clamp<uint64_t>(freed.size, 1, UINT32_MAX);
  code.unload_ns = freed.time_ns;
  map_.replace(std::move(code));
}

void ProbeCode::add(const wire::ModuleLoaded& record) {
  if (module_load_ns_.size() >= kMaxEntries) module_load_ns_.clear();
  module_load_ns_[record.module] = record.time_ns;
}

void ProbeCode::add(const wire::ModuleUnloaded& record) {
  last_module_unload_ns_ = record.time_ns;
  map_.unload_module(record.module, record.time_ns);
  // Stubs have no module, and generic code can belong to that of a type argument.
  map_.unload_if(record.time_ns, [](const Code& code) {
    return code.kind == CodeKind::stub || code.type_name.contains('[') || code.method_name.contains('[');
  });
}

void ProbeCode::forget_before(int64_t time_ns) {
  map_.forget_before(time_ns);
  std::erase_if(module_load_ns_, [&](const auto& entry) { return entry.second < time_ns; });
}

void ProbeCode::forget_all() {
  map_ = CodeMap(kMaxMapBytes);
  map_.set_find_line(lines_from(find_pdb_));
  without_il_map_.clear();
}

}  // namespace hotprobe::dotnet::clr

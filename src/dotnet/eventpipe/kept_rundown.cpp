#include "dotnet/eventpipe/kept_rundown.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.h"
#include "dotnet/eventpipe/code_event_ids.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr size_t kMaxBytes = 256 << 20;
constexpr size_t kBytesOfBookkeeping = 128;
constexpr size_t kMaxCompilingThreads = 4096;

// A method's event starts with the method, its module and its address; the others with what they are about.
std::array<uint64_t, 3> leading_ids(std::string_view payload) {
  ByteReader reader(payload);
  return {reader.read<uint64_t>(), reader.read<uint64_t>(), reader.read<uint64_t>()};
}

size_t cost(std::string_view payload) {
  return payload.size() + kBytesOfBookkeeping;
}

}  // namespace

void KeptRundown::on_event(const nettrace::Event& event) {
  if (event.type->provider == kClrProvider) on_runtime_event(event);
  if (event.type->provider == kClrRundownProvider) on_rundown_event(event);
}

// An event and its counterpart in a rundown have the same payload. Unloaded code stays until other code takes
// its place: samples may point to it, and a runtime that exits reports everything as unloaded.
void KeptRundown::on_runtime_event(const nettrace::Event& event) {
  const uint32_t id = event.type->id;
  const std::array<uint64_t, 3> ids = leading_ids(event.payload);
  if (id == kMethodLoad && add_method(event) != nullptr) {
    if (last_compiled_.size() >= kMaxCompilingThreads) last_compiled_.clear();
    last_compiled_[event.capturing_thread] = ids[2];
  } else if (id == kLoadedIlMap && last_compiled_.contains(event.capturing_thread)) {
    const auto method = methods_.find(last_compiled_[event.capturing_thread]);
    if (method != methods_.end()) set_il_map(method->second, keep(kListedIlMap, event));
  } else if (id == kDomainModuleLoad) {
    add_loaded(kListedDomainModule, event);
  } else if (id == kModuleLoad) {
    add_loaded(kListedModule, event);
  } else if (id == kAssemblyLoad) {
    add_loaded(kListedAssembly, event);
  }
}

void KeptRundown::on_rundown_event(const nettrace::Event& event) {
  const uint32_t id = event.type->id;
  if (id == kListedMethod) {
    if (Method* method = add_method(event)) set_il_map(*method, std::exchange(listed_il_map_, std::nullopt));
  } else if (id == kListedIlMap) {
    listed_il_map_ = keep(id, event);
  } else if (id == kListedDomainModule || id == kListedModule || id == kListedAssembly ||
             id == kListedDomain) {
    add_loaded(id, event);
  } else if (id == kRundownComplete) {
    complete_ = Record{id, event.type->version, std::string(event.payload)};
  } else if (auto record = keep(id, event)) {
    opening_.push_back(std::move(*record));
  }
}

std::optional<KeptRundown::Record> KeptRundown::keep(uint32_t id, const nettrace::Event& event) {
  if (bytes_ + cost(event.payload) > kMaxBytes) {
    has_gaps_ = true;
    return std::nullopt;
  }
  bytes_ += cost(event.payload);
  return Record{id, event.type->version, std::string(event.payload)};
}

KeptRundown::Method* KeptRundown::add_method(const nettrace::Event& event) {
  const uint64_t address = leading_ids(event.payload)[2];
  ByteReader after_ids(event.payload);
  after_ids.skip(3 * sizeof(uint64_t));
  const uint64_t end = address + std::max(after_ids.read<uint32_t>(), 1U);
  if (!after_ids.ok() || end < address) return nullptr;
  auto older = methods_.lower_bound(address);
  if (older != methods_.begin() && std::prev(older)->second.end > address) --older;
  while (older != methods_.end() && older->first < end) older = forget(older);
  auto record = keep(kListedMethod, event);
  return record ? &(methods_[address] = {end, std::move(*record)}) : nullptr;
}

void KeptRundown::add_loaded(uint32_t id, const nettrace::Event& event) {
  auto record = keep(id, event);
  if (!record) return;
  const auto [entry, is_new] = loaded_.try_emplace({id, leading_ids(event.payload)[0]});
  if (!is_new) bytes_ -= cost(entry->second.payload);
  entry->second = std::move(*record);
}

void KeptRundown::set_il_map(Method& method, std::optional<Record> il_map) {
  if (il_map && leading_ids(il_map->payload)[0] == leading_ids(method.record.payload)[0])
    method.il_map.swap(il_map);
  if (il_map) bytes_ -= cost(il_map->payload);
}

KeptRundown::Methods::iterator KeptRundown::forget(Methods::iterator method) {
  const Method& gone = method->second;
  bytes_ -= cost(gone.record.payload) + (gone.il_map ? cost(gone.il_map->payload) : 0);
  return methods_.erase(method);
}

void KeptRundown::write(nettrace::BlockWriter& writer, bool with_markers) const {
  const auto add = [&](const Record& record) {
    writer.add(kClrRundownProvider, record.id, record.version, record.payload);
  };
  if (with_markers) std::ranges::for_each(opening_, add);
  for (const auto& [address, method] : methods_) {
    if (method.il_map) add(*method.il_map);
    add(method.record);
  }
  for (const auto& [key, record] : loaded_) add(record);
  if (with_markers && complete_) add(*complete_);
}

}  // namespace hotprobe::dotnet::eventpipe

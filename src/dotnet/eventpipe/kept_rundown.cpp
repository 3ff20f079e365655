#include "dotnet/eventpipe/kept_rundown.h"

#include <array>
#include <utility>

#include "base/bytes.h"
#include "dotnet/eventpipe/code_event_ids.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr size_t kMostBytes = 256 << 20;
constexpr size_t kBytesOfBookkeeping = 128;
constexpr size_t kMostCompilingThreads = 4096;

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

// An event and its counterpart in a rundown have the same payload.
void KeptRundown::on_runtime_event(const nettrace::Event& event) {
  const uint32_t id = event.type->id;
  const std::array<uint64_t, 3> ids = leading_ids(event.payload);
  if (id == kMethodLoad && add_method(event) != nullptr) {
    if (last_compiled_.size() >= kMostCompilingThreads) last_compiled_.clear();
    last_compiled_[event.capturing_thread] = ids[2];
  } else if (id == kLoadedIlMap && last_compiled_.contains(event.capturing_thread)) {
    const auto method = methods_.find(last_compiled_[event.capturing_thread]);
    if (method != methods_.end()) set_il_map(method->second, keep(kListedIlMap, event));
  } else if (id == kMethodUnload) {
    if (const auto method = methods_.find(ids[2]); method != methods_.end()) forget(method);
  } else if (id == kModuleLoad) {
    if (auto record = keep(kListedModule, event)) rest_.push_back(std::move(*record));
  } else if (id == kModuleUnload) {
    for (auto method = methods_.begin(); method != methods_.end();)
      method = method->second.module == ids[0] ? forget(method) : std::next(method);
    std::erase_if(rest_, [&](const Record& record) {
      const bool is_gone = record.id == kListedModule && leading_ids(record.payload)[0] == ids[0];
      if (is_gone) bytes_ -= cost(record.payload);
      return is_gone;
    });
  }
}

void KeptRundown::on_rundown_event(const nettrace::Event& event) {
  const uint32_t id = event.type->id;
  if (id == kListedMethod) {
    if (Method* method = add_method(event)) set_il_map(*method, std::exchange(listed_il_map_, std::nullopt));
  } else if (id == kListedIlMap) {
    listed_il_map_ = keep(id, event);
  } else if (id == kRundownComplete) {
    complete_ = Record{id, event.type->version, std::string(event.payload)};
  } else if (auto record = keep(id, event)) {
    rest_.push_back(std::move(*record));
  }
}

std::optional<KeptRundown::Record> KeptRundown::keep(uint32_t id, const nettrace::Event& event) {
  if (bytes_ + cost(event.payload) > kMostBytes) {
    has_gaps_ = true;
    return std::nullopt;
  }
  bytes_ += cost(event.payload);
  return Record{id, event.type->version, std::string(event.payload)};
}

KeptRundown::Method* KeptRundown::add_method(const nettrace::Event& event) {
  const auto [method_id, module, address] = leading_ids(event.payload);
  if (const auto older = methods_.find(address); older != methods_.end()) forget(older);
  auto record = keep(kListedMethod, event);
  return record ? &(methods_[address] = {module, std::move(*record)}) : nullptr;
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

void KeptRundown::write_methods(nettrace::BlockWriter& writer) const {
  for (const auto& [address, method] : methods_) {
    if (method.il_map)
      writer.add(kClrRundownProvider, kListedIlMap, method.il_map->version, method.il_map->payload);
    writer.add(kClrRundownProvider, kListedMethod, method.record.version, method.record.payload);
  }
}

void KeptRundown::write_rest(nettrace::BlockWriter& writer) const {
  for (const Record& record : rest_)
    writer.add(kClrRundownProvider, record.id, record.version, record.payload);
  if (complete_) writer.add(kClrRundownProvider, complete_->id, complete_->version, complete_->payload);
}

}  // namespace hotprobe::dotnet::eventpipe

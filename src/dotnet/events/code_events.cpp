#include "dotnet/events/code_events.h"

#include <utility>

#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::events {
namespace {

using nettrace::read_text;

enum RuntimeEventId : uint32_t {
  kMethodLoad = 143,
  kMethodUnload = 144,
  kModuleLoad = 152,
  kModuleUnload = 153,
  kReadyToRunEntryPoint = 159,
  kLoadedIlMap = 190,
};

enum RundownEventId : uint32_t {
  kListedMethod = 144,
  kRundownComplete = 146,
  kListedIlMap = 150,
  kListedModule = 154,
};

constexpr uint32_t kDynamicMethodFlag = 0x1;
constexpr uint32_t kHelperMethodFlag = 0x10;
constexpr size_t kMaxCompilingThreads = 4096;

}  // namespace

void CodeEvents::add(const nettrace::Event& event, int64_t time_ns) {
  if (event.type->provider == kRuntimeProvider && !add_runtime_event(event, time_ns)) ++malformed_;
  if (event.type->provider == kRundownProvider && !add_rundown_event(event, time_ns)) ++malformed_;
}

bool CodeEvents::add_runtime_event(const nettrace::Event& event, int64_t time_ns) {
  switch (event.type->id) {
    case kMethodLoad:
      return add_method(event, time_ns, Change::loaded);
    case kMethodUnload:
      return add_method(event, time_ns, Change::unloaded);
    case kModuleLoad:
      return add_module(event.payload, time_ns, Change::loaded);
    case kModuleUnload:
      return add_module(event.payload, time_ns, Change::unloaded);
    case kReadyToRunEntryPoint:
      return add_entry_point(event.payload, time_ns);
    case kLoadedIlMap:
      return add_il_map(event, Change::loaded);
    default:
      return true;
  }
}

bool CodeEvents::add_rundown_event(const nettrace::Event& event, int64_t time_ns) {
  switch (event.type->id) {
    case kListedMethod:
      return add_method(event, time_ns, Change::listed);
    case kListedModule:
      return add_module(event.payload, time_ns, Change::listed);
    case kListedIlMap:
      return add_il_map(event, Change::listed);
    case kRundownComplete:
      rundown_complete_ = true;
      return true;
    default:
      return true;
  }
}

bool CodeEvents::add_method(const nettrace::Event& event, int64_t time_ns, Change change) {
  ByteReader reader(event.payload);
  Code code;
  code.method_id = reader.read<uint64_t>();
  const auto module_id = reader.read<uint64_t>();
  code.start = reader.read<uint64_t>();
  code.size = reader.read<uint32_t>();
  code.token = reader.read<uint32_t>();
  const auto flags = reader.read<uint32_t>();
  code.type_name = read_text(reader);
  code.method_name = read_text(reader);
  if (!reader.ok()) return false;
  if (code.start == 0 || code.size == 0) return true;

  if ((flags & kDynamicMethodFlag) != 0) code.kind = CodeKind::dynamic;
  if ((flags & kHelperMethodFlag) != 0) code.kind = CodeKind::stub;
  if (module_id != 0) code.module = table_.module(module_id, time_ns);
  if (change == Change::loaded) code.load_ns = time_ns;
  if (change == Change::unloaded) code.unload_ns = time_ns;
  const Body body{code.method_id, code.start};
  table_.add(std::move(code), time_ns);

  if (change == Change::loaded) {
    if (last_loaded_.size() >= kMaxCompilingThreads) last_loaded_.clear();
    last_loaded_[event.capturing_thread] = body;
  } else if (change == Change::listed && listed_map_method_ == body.method_id) {
    table_.set_il_map(body.start, body.method_id, std::exchange(listed_map_, {}));
  }
  return true;
}

bool CodeEvents::add_entry_point(std::string_view payload, int64_t time_ns) {
  ByteReader reader(payload);
  Code code;
  code.method_id = reader.read<uint64_t>();
  code.type_name = read_text(reader);
  code.method_name = read_text(reader);
  read_text(reader);  // signature
  code.start = reader.read<uint64_t>();
  // The code has been in its file all along, so it gets no load time.
  if (reader.ok() && code.start != 0) table_.add(std::move(code), time_ns);
  return reader.ok();
}

bool CodeEvents::add_module(std::string_view payload, int64_t time_ns, Change change) {
  ByteReader reader(payload);
  const auto id = reader.read<uint64_t>();
  reader.skip(16);  // assembly, flags and a reserved word
  std::string path = read_text(reader);
  if (!reader.ok()) return false;
  table_.name_module(id, time_ns, std::move(path));
  if (change == Change::unloaded) table_.unload_module(id, time_ns);
  return true;
}

bool CodeEvents::add_il_map(const nettrace::Event& event, Change change) {
  ByteReader reader(event.payload);
  const auto method_id = reader.read<uint64_t>();
  reader.skip(9);  // rejit id and extent
  const size_t count = reader.read<uint16_t>();
  ByteReader il_offsets(reader.bytes(count * sizeof(uint32_t)));
  ByteReader native_offsets(reader.bytes(count * sizeof(uint32_t)));
  if (!reader.ok()) return false;
  std::vector<IlMapEntry> map(count);
  for (IlMapEntry& entry : map) entry = {native_offsets.read<uint32_t>(), il_offsets.read<uint32_t>()};

  if (change == Change::listed) {
    listed_map_method_ = method_id;
    listed_map_ = std::move(map);
  } else if (const auto body = last_loaded_.find(event.capturing_thread); body != last_loaded_.end()) {
    table_.set_il_map(body->second.start, method_id, std::move(map));
  }
  return true;
}

}  // namespace hotprobe::dotnet::events

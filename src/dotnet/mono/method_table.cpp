#include "dotnet/mono/method_table.h"

#include "base/text.h"
#include "dotnet/events/code_events.h"
#include "dotnet/mono/provider.h"
#include "dotnet/names/method_name.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::mono {
namespace {

using nettrace::read_text;

constexpr uint32_t kMethodLoad = 143;
constexpr uint32_t kModuleLoad = 152;
constexpr uint32_t kListedMethod = 144;
constexpr uint32_t kListedModule = 154;
constexpr uint32_t kRuntimeInformation = 187;
constexpr uint16_t kMonoProduct = 4;
// The instance id that ends a method's event. It spares us the methods of nearly every CoreCLR stream.
constexpr std::string_view kMonoInstance("\x09\x00", 2);

constexpr size_t kMaxBytes = 256 << 20;
constexpr size_t kEntryBytes = 128;

}  // namespace

uint64_t MethodTable::add(const nettrace::Event& event) {
  const uint32_t id = event.type->id;
  if (event.type->provider == kProfilerProvider) return add_profiler_event(event);
  const bool listed = event.type->provider == events::kRundownProvider;
  if (!listed && event.type->provider != events::kRuntimeProvider) return 0;
  if (id == (listed ? kListedMethod : kMethodLoad) && event.payload.ends_with(kMonoInstance))
    return add_body(event.payload);
  if (id == (listed ? kListedModule : kModuleLoad)) {
    ByteReader reader(event.payload);
    const auto module = reader.read<uint64_t>();
    reader.skip(16);  // assembly, flags and a reserved word
    add_module(module, read_text(reader));
  }
  if (listed && id == kRuntimeInformation) add_runtime_information(event.payload);
  return 0;
}

uint64_t MethodTable::add_profiler_event(const nettrace::Event& event) {
  ByteReader reader(event.payload);
  const auto id = reader.read<uint64_t>();
  switch (static_cast<EventId>(event.type->id)) {
    case EventId::jit_done:
      place_method(id, reader.read<uint64_t>());
      return 0;
    case EventId::module_loaded:
      add_module(id, read_text(reader));
      return 0;
    case EventId::jit_done_verbose: {
      std::string type = read_text(reader);
      std::string name = read_text(reader);
      return reader.ok() ? name_method(id, std::move(type), std::move(name)) : 0;
    }
    default:
      return 0;
  }
}

uint64_t MethodTable::add_body(std::string_view payload) {
  ByteReader reader(payload);
  const auto id = reader.read<uint64_t>();
  const auto module = reader.read<uint64_t>();
  const auto start = reader.read<uint64_t>();
  const auto size = reader.read<uint32_t>();
  reader.skip(8);  // token and flags
  std::string type = read_text(reader);
  std::string name = read_text(reader);
  if (!reader.ok()) return 0;
  place_method(id, module);
  if (ranges_.contains(start) || reserve(0)) ranges_[start] = {size, id};
  return name_method(id, std::move(type), std::move(name));
}

void MethodTable::add_module(uint64_t id, std::string_view path) {
  if (path.empty() || !reserve(path.size())) return;
  assemblies_[id] = ManagedModule{std::string(path)}.assembly_name();
}

// The runtime's own version is unreliable on MonoVM, so this takes that of the class library.
void MethodTable::add_runtime_information(std::string_view payload) {
  ByteReader reader(payload);
  reader.skip(2);
  is_mono_ = reader.read<uint16_t>() == kMonoProduct;
  runtime_major_ = reader.read<uint16_t>();
}

uint64_t MethodTable::name_method(uint64_t id, std::string type, std::string name) {
  const Method* known = find(id);
  if (known != nullptr && known->type == type && known->name == name) return id;
  if (!reserve(type.size() + name.size())) return 0;
  Method& method = methods_[id];
  method.type = std::move(type);
  method.name = std::move(name);
  return id;
}

void MethodTable::place_method(uint64_t id, uint64_t module) {
  if (methods_.contains(id) || reserve(0)) methods_[id].module = module;
}

bool MethodTable::reserve(size_t bytes) {
  if (bytes_ >= kMaxBytes) return false;
  bytes_ += kEntryBytes + bytes;
  return true;
}

const MethodTable::Method* MethodTable::find(uint64_t id) const {
  const auto found = methods_.find(id);
  return found == methods_.end() || found->second.name.empty() ? nullptr : &found->second;
}

std::string_view MethodTable::assembly_of(const Method& method) const {
  const auto found = assemblies_.find(method.module);
  return found == assemblies_.end() ? std::string_view() : found->second;
}

profile::Frame MethodTable::frame(uint64_t id) const {
  const Method* method = find(id);
  if (method == nullptr) return {.function = fmt::format("[method {:#x}]", id)};
  return names::method_frame(method->type, method->name, assembly_of(*method));
}

uint64_t MethodTable::owner_of(uint64_t address) const {
  const auto after = ranges_.upper_bound(address);
  if (after == ranges_.begin()) return 0;
  const auto& [start, range] = *std::prev(after);
  return address - start < range.size ? range.method : 0;
}

}  // namespace hotprobe::dotnet::mono

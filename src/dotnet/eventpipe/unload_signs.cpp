#include "dotnet/eventpipe/unload_signs.h"

#include <fmt/core.h>

#include "dotnet/eventpipe/code_event_ids.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr uint32_t kDynamicFlag = 0x2;
constexpr uint32_t kCollectibleFlag = 0x8;
constexpr uint16_t kMonoProduct = 4;
constexpr uint16_t kMajorThatCore3Reports = 4;
constexpr size_t kMethodBytesBeforeNames = 36;
constexpr size_t kLongestName = 100;

}  // namespace

void UnloadSigns::on_event(const nettrace::Event& event) {
  const nettrace::EventType& type = *event.type;
  if (type.provider == kClrProvider && (type.id == kAssemblyLoad || type.id == kAssemblyUnload))
    add_assembly(event.payload, /*is_event=*/true);
  if (type.provider != kClrRundownProvider) return;
  has_rundown_ = true;
  if (type.id == kListedAssembly) add_assembly(event.payload, /*is_event=*/false);
  if (type.id == kListedMethod) add_method(event.payload);
  if (type.id == kRuntimeInformation) {
    ByteReader payload(event.payload);
    payload.skip(sizeof(uint16_t));
    is_mono_ = payload.read<uint16_t>() == kMonoProduct;
    payload.skip(4 * sizeof(uint16_t));
    walks_twice_ = payload.read<uint16_t>() == kMajorThatCore3Reports;
  }
}

void UnloadSigns::add_assembly(std::string_view payload, bool is_event) {
  ByteReader reader(payload);
  reader.skip(3 * sizeof(uint64_t));
  const auto flags = reader.read<uint32_t>();
  if ((flags & kCollectibleFlag) == 0) return;
  saw_load_or_unload_ = saw_load_or_unload_ || is_event;
  has_dynamic_collectible_ = has_dynamic_collectible_ || (flags & kDynamicFlag) != 0;
  if (collectible_) return;
  const std::string full_name = nettrace::read_text(reader);
  collectible_ = full_name.substr(0, std::min(full_name.find(','), kLongestName));
}

void UnloadSigns::add_method(std::string_view payload) {
  ByteReader reader(payload);
  reader.skip(kMethodBytesBeforeNames);
  const std::string type = nettrace::read_text(reader);
  const auto method_is = [&](std::string_view name) { return nettrace::read_text(reader) == name; };
  if (type == "System.Reflection.LoaderAllocator" && method_is(".ctor")) history_is_listed_ = true;
  if ((type == "System.Reflection.LoaderAllocatorScout" && method_is("Finalize")) ||
      (type == "System.Runtime.Loader.AssemblyLoadContext" && method_is("InitiateUnload"))) {
    has_unloaded_ = true;
  }
}

std::optional<std::string> UnloadSigns::against_listing_methods() const {
  if (is_mono_) return std::nullopt;
  if (collectible_) return fmt::format("the process has a collectible assembly ({})", *collectible_);
  if (has_unloaded_) return "the process has unloaded a collectible assembly before";
  if (lost_events_) return "the process dropped events that tell whether it has a collectible assembly";
  return std::nullopt;
}

// An assembly in a load context lives until that is told to unload. One from an AssemblyBuilder needs no
// such call. A context that was only dropped is told by its finalizer, after the walk's collection, and .NET
// Core 3.1 walks again as the session stops.
std::optional<std::string> UnloadSigns::against_walking_heap() const {
  const bool never_unloads = history_is_listed_ && !has_unloaded_ && !saw_load_or_unload_ &&
                             !has_dynamic_collectible_ && !walks_twice_ && !lost_events_;
  return never_unloads ? std::nullopt : against_listing_methods();
}

}  // namespace hotprobe::dotnet::eventpipe

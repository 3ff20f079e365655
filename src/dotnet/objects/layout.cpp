#include "dotnet/objects/layout.h"

#include <nlohmann/json.hpp>

namespace hotprobe::dotnet::objects {
namespace {

constexpr uint32_t kMaxOffset = 1 << 16;

constexpr auto kRequired = std::to_array<std::pair<std::string_view, uint32_t Layout::*>>({
    {"AppDomain.AssemblyList", &Layout::assembly_list},
    {"Assembly.Module", &Layout::assembly_module},
    {"Module.SimpleName", &Layout::module_name},
    {"Module.TypeDefToMethodTableMap", &Layout::module_types},
    {"Module.ReadyToRunInfo", &Layout::module_precompiled},
    {"ReadyToRunInfo.ReadyToRunHeader", &Layout::precompiled_header},
    {"ReadyToRunInfo.CompositeInfo", &Layout::precompiled_composite},
    {"ReadyToRunInfo.RuntimeFunctions", &Layout::precompiled_functions},
    {"ReadyToRunInfo.EntryPointToMethodDescMap", &Layout::precompiled_methods},
    {"MethodTable.RowShift", &Layout::type_row_shift},
    {"MethodTable.CollectibleFlag", &Layout::collectible_flag},
    {"MethodDesc.RowBits", &Layout::method_row_bits},
    {"DynamicMethodDesc.MethodName", &Layout::dynamic_method_name},
    {"ThreadStore.FirstThreadLink", &Layout::first_thread},
    {"Thread.LinkNext", &Layout::thread_next},
    {"Thread.LinkTarget", &Layout::thread_link_target},
    {"Thread.Id", &Layout::thread_id},
    {"Thread.OSId", &Layout::thread_os_id},
    {"Thread.ExposedObject", &Layout::thread_object},
});

// A number may come with its type, as the first of an array.
nlohmann::json without_type(const nlohmann::json& value) {
  return value.is_array() && !value.empty() ? value.front() : value;
}

const nlohmann::json& members_named(const nlohmann::json& parent, const char* key) {
  static const nlohmann::json kNone = nlohmann::json::object();
  const auto found = parent.find(key);
  return found != parent.end() && found->is_object() ? *found : kNone;
}

void add_figure(Figures& figures, std::string name, const nlohmann::json& value) {
  if (value.is_number_unsigned() && value < kMaxOffset) figures[std::move(name)] = value;
}

}  // namespace

Figures table_for(int major) {
  switch (major) {
    case 6:
      return {
#include "host_arch/clr/6.inc"
      };
    case 7:
      return {
#include "host_arch/clr/7.inc"
      };
    case 8:
      return {
#include "host_arch/clr/8.inc"
      };
    case 9:
      return {
#include "host_arch/clr/9.inc"
      };
    case 10:
      return {
#include "host_arch/clr/10.inc"
      };
    case 11:
      return {
#include "host_arch/clr/11.inc"
      };
    default:
      return {};
  }
}

Descriptor Descriptor::parse(std::string_view json) {
  constexpr int kMaxDepth = 8;
  const auto is_shallow = [](int depth, auto /*event*/, auto& /*parsed*/) { return depth <= kMaxDepth; };
  const auto document = nlohmann::json::parse(json, is_shallow, /*allow_exceptions=*/false);
  Descriptor descriptor;
  for (const auto& [type, fields] : members_named(document, "types").items()) {
    if (!fields.is_object()) continue;
    for (const auto& [field, offset] : fields.items())
      add_figure(descriptor.offsets, fmt::format("{}.{}", type, field), without_type(offset));
  }
  for (const auto& [name, value] : members_named(document, "globals").items()) {
    // An index stands in brackets of its own, with or without a type around it.
    if (const auto index = value.size() == 1 ? value : without_type(value); index.is_array())
      add_figure(descriptor.variables, name, without_type(index));
  }
  return descriptor;
}

Result<Layout> Layout::from(int major, const Figures& figures) {
  const auto find = [&](std::string_view name) {
    const auto found = figures.find(name);
    return found != figures.end() ? std::optional(found->second) : std::nullopt;
  };
  Layout layout{.major = major,
                .listed_assembly = find("DomainAssembly.Assembly"),
                .block_lock = find("SyncBlock.Lock"),
                .block_index = find("SyncBlock.Index").value_or(0),
                .block_owner = find("SyncBlock.Owner").value_or(0),
                .block_owner_kind = static_cast<OwnerKind>(find("SyncBlock.OwnerKind").value_or(0)),
                .lock_owner_kind = static_cast<OwnerKind>(find("Lock.OwnerKind").value_or(0))};
  for (const auto& [name, member] : kRequired) {
    const auto figure = find(name);
    if (!figure) return fail("the place of {} is not known", name);
    layout.*member = *figure;
  }
  if (layout.type_row_shift > 16 || layout.method_row_bits > 16) return fail("its descriptor is corrupt");
  return layout;
}

}  // namespace hotprobe::dotnet::objects

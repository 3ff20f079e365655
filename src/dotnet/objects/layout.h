// Where CoreCLR keeps things. Names are those of its data contracts, in dotnet/runtime's
// docs/design/datacontracts.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/result.h"

namespace hotprobe::dotnet::objects {

// By names such as "Thread.OSId".
using Figures = std::map<std::string, uint32_t, std::less<>>;

// Generated, for what the descriptor of that version lacks. Empty if the version is unknown.
Figures table_for(int major);

// What a runtime says of itself, from .NET 9 on.
struct Descriptor {
  Figures offsets;
  Figures variables;  // each is an index into the descriptor's list of addresses

  static Descriptor parse(std::string_view json);
};

// What a lock has of its owner.
enum class OwnerKind : uint8_t { os_id, thread, managed_id };

struct Layout {
  int major = 0;
  uint32_t assembly_list = 0;
  std::optional<uint32_t> listed_assembly;  // where the list has holders of assemblies
  uint32_t assembly_module = 0;
  uint32_t module_name = 0;
  uint32_t module_types = 0;
  uint32_t module_precompiled = 0;
  uint32_t precompiled_header = 0;
  uint32_t precompiled_composite = 0;
  uint32_t precompiled_functions = 0;
  uint32_t precompiled_methods = 0;
  uint32_t type_row_shift = 0;
  uint32_t collectible_flag = 0;
  uint32_t method_row_bits = 0;
  uint32_t dynamic_method_name = 0;
  uint32_t first_thread = 0;
  uint32_t thread_next = 0;
  uint32_t thread_link_target = 0;
  uint32_t thread_id = 0;
  uint32_t thread_os_id = 0;
  uint32_t thread_object = 0;
  // From .NET 11, a sync block has a handle to a Lock. Before, it is a lock itself.
  std::optional<uint32_t> block_lock;
  uint32_t block_index = 0;
  uint32_t block_owner = 0;
  OwnerKind block_owner_kind = OwnerKind::os_id;
  OwnerKind lock_owner_kind = OwnerKind::os_id;

  // Fails with the name of a figure that is missing.
  static Result<Layout> from(int major, const Figures& figures);
};

}  // namespace hotprobe::dotnet::objects

#include "dotnet/heap/types.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"

namespace hotprobe::dotnet::heap {
namespace {

using hotprobe::heap::Role;

constexpr std::string_view kRoleFolder = "hotprobe-role-";

bool is_of_framework(std::string_view name) {
  return name.starts_with("System.") || name.starts_with("Microsoft.") || name == "mscorlib.dll";
}

Role role_of(std::string_view name, std::string_view module) {
  if (name.starts_with('[')) return name.starts_with("[static var ") ? Role::named_root : Role::root;
  if (name.starts_with("System.Collections.") || name.ends_with(']')) return Role::collection;
  if (name.starts_with("System.Func<")) return Role::internal;
  // CoreCLR gives a nested type no namespace, and MonoVM joins it to its outer one.
  const std::string_view outer = name.substr(0, name.find('<'));
  const bool is_nested = !outer.contains('.') || outer.contains('+');
  // A dump may lack its modules. A nested generic type is nearly always a part of a collection.
  if (is_nested && module.empty() && outer != name) return Role::internal;
  if (!is_of_framework(name) && !is_of_framework(module)) return Role::application;
  if (is_nested) return Role::internal;
  return name.starts_with("System.") ? Role::standard_library : Role::framework;
}

}  // namespace

Type make_type(std::string name, std::string module) {
  Type type{std::move(name), std::move(module)};
  const size_t size_class = type.name.ends_with(')') ? type.name.rfind(" (Bytes > ") : std::string::npos;
  if (size_class != std::string::npos) type.suffix_bytes = type.name.size() - size_class;
  type.role = role_of(type.base_name(), type.module);
  return type;
}

std::string module_path_of(const Type& type) {
  if (type.role == role_of(type.base_name(), type.module)) return type.module;
  return fmt::format("{}{}/{}", kRoleFolder, std::to_underlying(type.role), type.module);
}

Type type_from_file(std::string name, std::string_view module_path) {
  Type type =
      make_type(std::move(name), std::string(module_path.substr(module_path.find_last_of("/\\") + 1)));
  if (!module_path.starts_with(kRoleFolder)) return type;
  module_path.remove_prefix(kRoleFolder.size());
  const auto role = parse_number<uint8_t>(take_until(module_path, '/'));
  if (role && Role(*role) <= Role::named_root) type.role = Role(*role);
  return type;
}

}  // namespace hotprobe::dotnet::heap

#include "dotnet/heap/type_names.h"

namespace hotprobe::dotnet::heap {
namespace {

bool is_of_framework(std::string_view name) {
  return name.starts_with("System.") || name.starts_with("Microsoft.") || name == "mscorlib.dll";
}

}  // namespace

std::string_view without_size_class(std::string_view name) {
  return name.ends_with(')') ? name.substr(0, name.rfind(" (Bytes > ")) : name;
}

bool is_collection(const Type& type) {
  return type.name.starts_with("System.Collections.") ||
         (without_size_class(type.name).ends_with(']') && !type.is_root());
}

Role role_of(const Type& type) {
  if (is_collection(type)) return Role::part;
  if (!is_of_framework(type.name) && !is_of_framework(type.module)) return Role::application;
  // CoreCLR gives a nested type no namespace, and MonoVM joins it to its outer one.
  const std::string_view name = std::string_view(type.name).substr(0, type.name.find('<'));
  return name.contains('.') && !name.contains('+') ? Role::framework : Role::part;
}

}  // namespace hotprobe::dotnet::heap

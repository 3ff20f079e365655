#include "dotnet/heap/type_names.h"

namespace hotprobe::dotnet::heap {

std::string_view without_size_class(std::string_view name) {
  return name.ends_with(')') ? name.substr(0, name.rfind(" (Bytes > ")) : name;
}

}  // namespace hotprobe::dotnet::heap

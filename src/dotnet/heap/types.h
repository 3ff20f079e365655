// What the name of a .NET type says about it.
#pragma once

#include "heap/graph.h"

namespace hotprobe::dotnet::heap {

using hotprobe::heap::Graph;
using hotprobe::heap::kNoNode;
using hotprobe::heap::NodeId;
using hotprobe::heap::Type;
using hotprobe::heap::TypeId;

// The names are dotnet-gcdump's: "[static var Cache.items]" is a root, and "System.String (Bytes > 10K)" is
// the large objects of a type.
Type make_type(std::string name, std::string module = "");

// A .gcdump has no roles. One that .NET's rules would not give, as in another runtime's heap, is saved as the
// folder of the type's module.
std::string module_path_of(const Type& type);
Type type_from_file(std::string name, std::string_view module_path);

}  // namespace hotprobe::dotnet::heap

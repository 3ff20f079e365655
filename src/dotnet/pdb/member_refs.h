// What an assembly uses of other assemblies, after ECMA-335 II.22 and II.24.
#pragma once

#include <span>

#include "dotnet/pdb/pe_file.h"

namespace hotprobe::dotnet::pdb {

// Whether it refers to a method or field of this name, of whatever type. Fails if it is no assembly.
Result<bool> refers_to_member(const ReadRange& read, std::string_view name);
// The same for a type with one of these names, of whatever namespace.
Result<bool> refers_to_type(const ReadRange& read, std::span<const std::string_view> names);

}  // namespace hotprobe::dotnet::pdb

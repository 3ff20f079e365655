#pragma once

#include <string_view>

#include "dotnet/heap/graph.h"

namespace hotprobe::dotnet::heap {

// dotnet-gcdump gives large objects a type of their own, such as "System.String (Bytes > 10K)".
std::string_view without_size_class(std::string_view name);

// How much a type tells its reader.
enum class Role : uint8_t {
  part,       // an array, a collection or a nested type of the framework: it could belong to anything
  framework,  // any other of System or Microsoft
  application,
};
Role role_of(const Type& type);

bool is_collection(const Type& type);

}  // namespace hotprobe::dotnet::heap

#pragma once

#include <string_view>

namespace hotprobe::dotnet::heap {

// dotnet-gcdump gives large objects a type of their own, such as "System.String (Bytes > 10K)".
std::string_view without_size_class(std::string_view name);

}  // namespace hotprobe::dotnet::heap

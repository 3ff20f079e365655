// Types are spelled as dotnet-gcdump spells them, so that its dumps and ours can be compared.
#pragma once

#include <string>
#include <string_view>

namespace hotprobe::dotnet::heap {

// "List`1[System.String[]]" becomes "List<System.String[]>".
std::string display_type_name(std::string_view runtime_name);

// dotnet-gcdump gives large objects a type of their own, such as "System.String (Bytes > 10K)".
std::string_view without_size_class(std::string_view name);

}  // namespace hotprobe::dotnet::heap

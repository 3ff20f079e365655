#pragma once

#include <string>
#include <string_view>

namespace hotprobe::dotnet::names {

// "List`1[System.String[]]" becomes "List<System.String[]>". That is how dotnet-gcdump spells it, so its
// dumps, ours and our allocations can be compared.
std::string display_type_name(std::string_view runtime_name);

}  // namespace hotprobe::dotnet::names

// `dotnet run` and `dotnet watch` are .NET programs themselves, as are the tools that they build with.
#pragma once

#include <span>
#include <string_view>

namespace hotprobe::dotnet::eventpipe {

// `arguments` begin with the program.
bool starts_application(std::span<const std::string_view> arguments);
// Any of the SDK's programs, those two included.
bool is_of_sdk(std::span<const std::string_view> arguments);

}  // namespace hotprobe::dotnet::eventpipe

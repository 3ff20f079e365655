#pragma once

#include <optional>
#include <string_view>

#include "profile/recording.h"

namespace hotprobe::dotnet::names {

// The managed method behind an ELF symbol of a NativeAOT program, such as "App_Shop_Orders__Price"; none for
// a symbol of native code. The compiler writes '_' for all punctuation, so this is a best reading: an
// underscore in a type's name comes back as a dot. `program` is the name of the file.
std::optional<profile::Frame> aot_frame(std::string_view symbol, std::string_view program);

}  // namespace hotprobe::dotnet::names

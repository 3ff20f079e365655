#pragma once

#include <string>
#include <string_view>

namespace hotprobe::dotnet::names {

// MonoVM joins nested types by '.' and puts generic arguments in angle brackets. This gives CoreCLR's
// spelling, as far as the text tells it, and leaves a name that already has it alone.
//
//   Shop.Orders.<GetAsync>d__4         Shop.Orders+<GetAsync>d__4
//   Shop.Cache<System.Int32,T_REF>     Shop.Cache[System.Int32,T]
std::string from_mono_spelling(std::string_view type_name);

}  // namespace hotprobe::dotnet::names

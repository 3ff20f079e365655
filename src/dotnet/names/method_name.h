// Turns the names that compilers give to .NET methods back into what the source calls them.
#pragma once

#include <string_view>

#include "profile/recording.h"

namespace hotprobe::dotnet::names {

// Nested types are joined by '+'. Generic parameters or arguments follow the whole type, or the method, in
// square brackets: "Shop.Cache`1+Entry[TKey]", "Task`1[System.__Canon]", "Select[TSource,TResult]".
//
//   Shop.Orders+<GetAsync>d__4  MoveNext             Shop.Orders.GetAsync
//   Shop.Orders+<>c             <Total>b__2_0        Shop.Orders.Total.lambda#1
//   Shop.Orders                 <Total>g__Round|2_1  Shop.Orders.Total.Round
//   Shop.Orders                 .ctor                Shop.Orders.Orders
profile::Frame method_frame(std::string_view type_name, std::string_view method_name,
                            std::string_view assembly);

// For a method without metadata: "[stub] PInvoke" for IL_STUB_PInvoke, else "[dynamic] NAME".
profile::Frame dynamic_method_frame(std::string_view name);

// For code that the runtime writes without IL: "[stub] NAME".
profile::Frame stub_frame(std::string_view name);

}  // namespace hotprobe::dotnet::names

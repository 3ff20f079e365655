// The runtime's own library in a process. Internal to this library.
#pragma once

#include "dotnet/objects/clr.h"

namespace hotprobe::dotnet::objects {

// What its descriptor says takes the place of `figures`.
Result<Clr::Image> find_image(const target::Process& process, const Memory& memory, Figures& figures);

}  // namespace hotprobe::dotnet::objects

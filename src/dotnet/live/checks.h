#pragma once

#include "dotnet/live/driver.h"

namespace hotprobe::dotnet::live {

// As Instance::check.
bool add_checks(const Subject& subject, const runtime::Runtime& found, hotprobe::runtime::Checkup& checkup);

}  // namespace hotprobe::dotnet::live

#pragma once

#include "analysis/frame_rules.h"

namespace hotprobe::dotnet::rules {

analysis::RuntimeRules frame_rules();

}  // namespace hotprobe::dotnet::rules

#pragma once

#include "analysis/frame_rules.h"

namespace hotprobe::php::rules {

analysis::RuntimeRules frame_rules();

}  // namespace hotprobe::php::rules

// What `doctor` prints.
#pragma once

#include "runtime/checkup.h"

namespace hotprobe::views {

std::string checkup_page(const runtime::Checkup& checkup);

}  // namespace hotprobe::views

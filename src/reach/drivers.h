#pragma once

#include "runtime/driver.h"

namespace hotprobe::reach {

// Every runtime that hotprobe knows.
runtime::Drivers all_drivers();

}  // namespace hotprobe::reach

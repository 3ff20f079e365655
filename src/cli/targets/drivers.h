#pragma once

#include "runtime/driver.h"

namespace hotprobe::cli {

// Every runtime that hotprobe knows.
runtime::Drivers all_drivers();

}  // namespace hotprobe::cli

#pragma once

#include "capture/checkup.h"

namespace hotprobe::capture {

// A warning at worst, since only `trace` uses the extension.
Check check_php_extension(const target::Process& process);

}  // namespace hotprobe::capture

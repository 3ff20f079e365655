#pragma once

#include "zend.h"

namespace hotprobe::extension {

// How calls can safely be seen in this process, or why they cannot. Only during module start-up.
wire::Method choose_method();

// For phpinfo().
const char* describe(wire::Method method);

}  // namespace hotprobe::extension

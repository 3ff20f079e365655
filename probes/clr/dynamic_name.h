#pragma once

#include "clr/runtime_api.h"

namespace hotprobe::probe {

// The name of a method without metadata, cut to `room` units with its final zero. For any thread.
HResult read_dynamic_name(Runtime& runtime, FunctionId function, char16_t* text, uint32_t room);

}  // namespace hotprobe::probe

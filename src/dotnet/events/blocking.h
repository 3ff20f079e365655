#pragma once

#include "profile/recording.h"

namespace hotprobe::dotnet::events {

// A thread blocks only in native code, so under one of the framework's waits or a call out of managed code.
bool may_block(const profile::Frame& leaf);

}  // namespace hotprobe::dotnet::events

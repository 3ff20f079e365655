// For recordings of older programs, which kept whole paths and command lines.
#pragma once

#include "profile/recording.h"

namespace hotprobe::profile {

// Folds the paths of requests and masks command lines. Returns whether that changed anything, which it never
// does a second time.
bool redact(Recording& recording);

}  // namespace hotprobe::profile

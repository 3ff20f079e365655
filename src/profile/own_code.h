// Lets users say which code is theirs.
#pragma once

#include <span>

#include "profile/recording.h"

namespace hotprobe::profile {

// With any pattern, a frame is the application's if and only if its name, assembly or file matches one. *
// stands for anything; without it, a pattern is the start of a name or assembly. With a / or a dot it can be
// any part of a path. Returns whether any frame matched.
bool claim_own_code(std::span<Frame> frames, std::span<const std::string> patterns);

}  // namespace hotprobe::profile

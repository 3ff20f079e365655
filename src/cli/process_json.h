// The JSON of `ps` and `doctor`.
#pragma once

#include <string>
#include <vector>

#include "capture/checkup.h"

namespace hotprobe::cli {

// One entry of the array that `ps` prints.
std::string subject_json(const capture::Subject& subject);
std::string checkup_json(const capture::Checkup& checkup);

}  // namespace hotprobe::cli

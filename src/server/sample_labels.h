// The labels of a sample, such as its request's path, are stored as one more frame at its leaf. They then
// share the dictionaries and survive every roll-up, and no store needs to know of them.
#pragma once

#include <functional>

#include "profile/recording.h"

namespace hotprobe::server {

void fold_sample_labels(profile::Recording& recording);
void unfold_sample_labels(profile::Recording& recording);

// For a folded recording. Asks for each endpoint, the busiest first, whether it may stay, and gives the
// others the path kOtherPaths. Returns the number of their samples.
// Labels that `admit_details` refuses lose their query, lock holder and message.
using Admission = std::function<bool(std::string_view)>;
uint64_t cap_endpoints(profile::Recording& recording, const Admission& admit, const Admission& admit_details);

}  // namespace hotprobe::server

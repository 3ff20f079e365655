// The labels of a sample, such as its request's path, are stored as one more frame at its leaf. They then
// share the dictionaries and survive every roll-up, and no store needs to know of them.
#pragma once

#include "profile/recording.h"

namespace hotprobe::server {

void fold_sample_labels(profile::Recording& recording);
void unfold_sample_labels(profile::Recording& recording);

}  // namespace hotprobe::server

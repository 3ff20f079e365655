// A profile's count of requests is stored as labelled samples without weight. Every store then adds it up
// with the totals and keeps it in its roll-ups, and none needs to know of it.
#pragma once

#include "profile/recording.h"

namespace hotprobe::server {

// Before fold_sample_labels().
void fold_request_count(profile::Recording& recording);

// After unfold_sample_labels(). The merged recording has a count only if all its `profiles` had one.
void unfold_request_count(profile::Recording& merged, int64_t profiles);

}  // namespace hotprobe::server

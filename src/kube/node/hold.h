// The life of a short-lived pod.
#pragma once

#include "base/fd.h"

namespace hotprobe::kube::node {

// Returns when that many sessions have come and gone, or none has been there for `longest_idle_ns`.
Result<> hold(size_t sessions, int64_t longest_idle_ns);

// A session counts for as long as it keeps this. In an agent's pod, where nobody holds, it is not valid.
Fd join_hold();

}  // namespace hotprobe::kube::node

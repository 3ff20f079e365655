#pragma once

#include "analysis/finding.h"
#include "server/queries.h"

namespace hotprobe::server {

// Pauses, queues and pools belong to one process, so each of the latest is judged by itself. None if `merged`
// is of one process, and can be judged as it is.
Outcome<std::optional<std::vector<analysis::Finding>>> find_in_replicas(Queries& queries,
                                                                        const Selector& selector,
                                                                        const Merged& merged);

}  // namespace hotprobe::server

// record and top for pods. The nodes only sample; files and views are made here.
#pragma once

#include "cli/pods/pod_request.h"

namespace hotprobe::cli {

Result<> record_pods(const PodRequest& request);
Result<> top_pods(const PodRequest& request);

}  // namespace hotprobe::cli

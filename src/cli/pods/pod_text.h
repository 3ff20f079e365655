// The commands for pods whose results the nodes print.
#pragma once

#include "cli/pods/pod_request.h"

namespace hotprobe::cli {

// dump and doctor.
Result<> report_on_pods(const PodRequest& request);
Result<> trace_pods(const PodRequest& request);
Result<> count_in_pods(const PodRequest& request);
Result<> heap_of_pods(const PodRequest& request);

}  // namespace hotprobe::cli

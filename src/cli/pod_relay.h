// Runs a command on the nodes, and passes on what it prints.
#pragma once

#include "cli/pod_request.h"

namespace hotprobe::cli {

enum class Relay : uint8_t {
  direct,   // one pod's output as it comes, with a terminal if we have one
  screen,   // the same, and it gets our keys
  lines,    // each line as it comes, with the name of its pod
  gathered  // nothing: it stays in Remote::output
};

using RemoteHandler = std::function<Result<>(kube::Remote&)>;

// `each` gets every pod's remote once all have ended, whether or not they have succeeded.
Result<> relay(const PodRequest& request, std::span<const kube::Pod> pods, kube::RemoteCommand command,
               Relay mode, const RemoteHandler& each);

}  // namespace hotprobe::cli

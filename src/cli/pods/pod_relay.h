// Runs a command on the nodes, and passes on what it prints.
#pragma once

#include "cli/pods/pod_request.h"
#include "cli/terminal/page.h"

namespace hotprobe::cli {

struct Relay {
  enum class Mode : uint8_t {
    direct,   // one pod's output as it comes, with a terminal if we have one
    screen,   // the same, and it gets our keys
    lines,    // each line as it comes, through `rewrite`
    gathered  // nothing: it stays in Remote::output
  };
  Mode mode = Mode::direct;
  // Gets every pod's remote once all have ended, whether or not they have succeeded.
  std::function<Result<>(kube::Remote&)> finish;
  // Gets a line without its end, and returns whole lines.
  std::function<std::string(const kube::Pod&, std::string_view)> rewrite;
  std::function<Result<>(std::string_view)> print = print_result;

  Result<> run(const PodRequest& request, std::span<const kube::Pod> pods, kube::RemoteCommand command) const;
};

}  // namespace hotprobe::cli

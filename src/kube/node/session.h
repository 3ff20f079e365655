// The node's end of an on-demand command: it finds the pod's process, runs the command on it, and frames
// what that prints and writes. It stops the command when the client goes away.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "runtime/driver.h"

namespace hotprobe::kube::node {

struct SessionOptions {
  int protocol = 0;
  std::vector<std::string> candidates;  // NAME=ID of each container that may be meant
  std::string process;
  std::string file;
  std::string window;
  bool no_colour = false;
  std::vector<std::string> command;
};

Result<> run_session(runtime::Drivers drivers, const SessionOptions& options);

}  // namespace hotprobe::kube::node

// Which process of a pod is meant.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "base/result.h"
#include "runtime/driver.h"

namespace hotprobe::kube::node {

struct Choice {
  pid_t pid = 0;
  std::string container;
};

// The one process, or master with its workers, in those containers, which are given as NAME=ID.
// `process` is empty, a pid as the container numbers it, or a part of a command line.
Result<Choice> choose_process(runtime::Drivers drivers, std::span<const std::string> candidates,
                              const std::string& process);

}  // namespace hotprobe::kube::node

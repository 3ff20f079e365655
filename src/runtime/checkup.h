// What `doctor` shows: each step of a capture, tried as far as that is possible without changing the target.
#pragma once

#include <string>
#include <vector>

#include "target/cgroup.h"

namespace hotprobe::runtime {

struct Check {
  enum class Status { ok, warning, failed };
  std::string name;
  Status status = Status::ok;
  std::string detail;
  std::string fix;
};

struct Checkup {
  std::vector<Check> checks;
  std::string engine;   // the one that `record` would use; empty if none would work
  std::string outlook;  // if there is one, how "hotprobe record will" goes on
  // The error of the first failed check, or of the last that no other engine would get around.
  std::optional<Error> obstacle;

  std::optional<pid_t> shared_with;  // the hotprobe whose session `record` would subscribe to
  std::optional<double> quota_cores;
  target::Throttling throttling;
  std::optional<target::MemoryUse> memory;

  bool ok() const;
  void pass(std::string name, std::string detail);
  // Adds a check that passes with the detail or fails with the error, and returns whether it passed.
  bool need(std::string name, const Result<std::string>& detail);
  bool need(std::string name, const Result<>& result, const std::string& detail);
};

}  // namespace hotprobe::runtime

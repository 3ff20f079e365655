// What `doctor` shows: each step of a capture, tried as far as that is possible without changing the target.
#pragma once

#include <string>
#include <vector>

#include "capture/subject.h"
#include "target/cgroup.h"

namespace hotprobe::capture {

struct Check {
  enum class Status { ok, warning, failed };
  std::string name;
  Status status = Status::ok;
  std::string detail;
  std::string fix;
};

struct Checkup {
  std::vector<Check> checks;
  std::string engine;  // the one that `record` would use; empty if none would work

  std::optional<double> quota_cores;
  target::Throttling throttling;
  std::optional<target::MemoryUse> memory;

  bool ok() const;
};

// Also takes the failure to find a subject, which is then the only check.
Checkup check_up(const Result<Subject>& subject);

}  // namespace hotprobe::capture

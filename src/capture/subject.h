// The processes that hotprobe can profile, and how a user names one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "dotnet/runtime/detect.h"
#include "profile/recording.h"
#include "target/container.h"
#include "target/process.h"

namespace hotprobe::capture {

struct Subject {
  target::Process process;
  dotnet::runtime::Runtime runtime;
  target::Container container;
  std::vector<target::Mapping> maps;  // as they were when it was found

  profile::Process describe() const;
};

// Fails if there is no such process, we may not look at it, or it is not .NET.
Result<Subject> examine(pid_t pid);

// Calls `visit` for each one, and returns how many other processes we had no permission to look at.
size_t for_each_subject(const std::function<void(Subject)>& visit);

// "4711", "name/NAME" or "container/ID". It must mean exactly one process.
Result<Subject> find_subject(std::string_view name);

}  // namespace hotprobe::capture

// The processes that hotprobe can profile, and how a user names one.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "dotnet/runtime/detect.h"
#include "php/detect.h"
#include "profile/recording.h"
#include "target/container.h"
#include "target/process.h"

namespace hotprobe::capture {

struct Subject {
  target::Process process;
  std::variant<dotnet::runtime::Runtime, php::Runtime> runtime;
  target::Container container;
  std::vector<target::Mapping> maps;  // as they were when it was found

  std::optional<pid_t> master;  // of a worker of FPM or Apache

  // Null for the other runtime.
  const dotnet::runtime::Runtime* dotnet() const { return std::get_if<dotnet::runtime::Runtime>(&runtime); }
  const php::Runtime* php() const { return std::get_if<php::Runtime>(&runtime); }
  // It stands for all its workers.
  bool is_master() const { return php() != nullptr && php()->forks_workers() && !master; }

  std::string runtime_name() const;  // ".NET 8.0.15", "PHP 8.2.28"
  // Its main assembly or script without the extension, else its program.
  std::string short_name() const;
  profile::Process describe() const;
};

// Fails if there is no such process, we may not look at it, or it is neither .NET nor PHP.
Result<Subject> examine(pid_t pid);

// Calls `visit` for each one, and returns how many other processes we had no permission to look at.
size_t for_each_subject(const std::function<void(Subject)>& visit);

// "4711", "name/NAME" or "container/ID". It must mean exactly one process, or one master and its workers.
Result<Subject> find_subject(std::string_view name);

}  // namespace hotprobe::capture

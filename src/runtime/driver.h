// A runtime is one Driver, and one line in the table of reach/drivers.cpp.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/result.h"

namespace hotprobe::target {
class Process;
struct Mapping;
}  // namespace hotprobe::target

namespace hotprobe::runtime {

class Instance;

struct Driver {
  std::string_view id;         // "dotnet": in files and JSON, and the usual name of its program
  std::string_view name;       // ".NET"
  std::string_view extension;  // of its assemblies or scripts: ".dll"
  // The memory that sampling takes inside the target. 0 if the target is only read.
  uint64_t footprint_bytes = 0;
  // Whether one capture can follow all its processes under a command that we started, daemons included.
  bool follows_commands = false;

  // Null if the process is not one of its own; a failure if that cannot be told. It changes nothing.
  Result<std::unique_ptr<Instance>> (*detect)(const target::Process& process,
                                              std::span<const target::Mapping> maps) = nullptr;
};

// A process belongs to the first that detects it. The table must outlive all that it is given to.
using Drivers = std::span<const Driver* const>;

// ".NET or PHP"
std::string names_of(Drivers drivers);

}  // namespace hotprobe::runtime

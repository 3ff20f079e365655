#pragma once

#include "runtime/driver.h"
#include "runtime/instance.h"
#include "target/container.h"
#include "target/process.h"

namespace hotprobe::runtime {

// What `ps` and `dump` show of a Subject. It can be sent to another machine.
struct ProcessEntry {
  profile::Process process;
  uint32_t uid = 0;
  uint32_t gid = 0;
  Facts facts;
  std::string description;
  bool is_master = false;
};

struct DescribedDump {
  ProcessEntry entry;
  Dump dump;
};

// A process that hotprobe can profile.
struct Subject {
  target::Process process;
  std::vector<target::Mapping> maps;  // as they were when it was found
  target::Container container;
  const Driver* driver = nullptr;
  std::unique_ptr<const Instance> instance;
  std::optional<pid_t> master;  // of a worker of a pool; none once a command stands in for the process

  const Facts& facts() const { return instance->facts(); }
  // It stands for all its workers.
  bool is_master() const { return facts().forks_workers && !master; }
  // Its main assembly or script without the extension, else its program.
  std::string short_name() const;
  // "pid 4711 (dotnet Shop.dll), .NET 8.0.15"; safe for a terminal.
  std::string description() const;
  profile::Process describe() const;
  ProcessEntry entry() const;
};

}  // namespace hotprobe::runtime

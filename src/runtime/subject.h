#pragma once

#include "runtime/driver.h"
#include "runtime/instance.h"
#include "target/container.h"
#include "target/process.h"

namespace hotprobe::runtime {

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
  profile::Process describe() const;
};

}  // namespace hotprobe::runtime

// A master of FPM or Apache, and the workers that it forks.
#pragma once

#include <vector>

#include "php/detect.h"
#include "php/stack_reader.h"

namespace hotprobe::php {

struct Worker {
  target::Process process;
  Runtime runtime;
  std::vector<target::Mapping> maps;
};

// Nothing if the process is gone, or does not run the same kind of server as `master`.
std::optional<Worker> open_worker(pid_t pid, const Runtime& master);

// The pid of the master, if this is one of its workers.
std::optional<pid_t> master_of(const target::Process& process, const Runtime& runtime);

// In ascending order. Not all of them need be workers: Apache also starts loggers.
std::vector<pid_t> list_children(const target::Process& process);

// The processes that run PHP for this one: itself, or if it is a master its workers.
std::vector<pid_t> list_members(const target::Process& process, const Runtime& runtime, bool is_master);

StackReader make_reader(const Layout& layout, const Worker& worker);

}  // namespace hotprobe::php

// A master, such as FPM's, Apache's or a script that forks, and its workers.
#pragma once

#include <vector>

#include "php/detect.h"
#include "php/long_lived.h"

namespace hotprobe::php {

struct Worker {
  target::Process process;
  Runtime runtime;
  std::vector<target::Mapping> maps;
};

// Nothing if the process is gone, or does not run PHP.
std::optional<Worker> open_worker(pid_t pid);
// Nor if it does not run the same kind of server as `master`.
std::optional<Worker> open_worker(pid_t pid, const Runtime& master);

// The pid of the master, if this is one of its workers. Of forks of forks, it is the first ancestor.
std::optional<pid_t> master_of(const target::Process& process, const Runtime& runtime);

// The processes that may run PHP for this one, in ascending order: its workers, and itself unless it only
// supervises. Apache also starts loggers.
std::vector<pid_t> list_members(const target::Process& process, const Runtime& runtime, bool is_master);

StackReader make_reader(const Layout& layout, const Worker& worker);

}  // namespace hotprobe::php

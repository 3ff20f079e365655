// A script becomes a daemon by forking and letting its parent exit. If a command of ours does that, the
// kernel gives the child to us, so that it can still be found.
#pragma once

#include <sys/types.h>

#include <vector>

namespace hotprobe::target {

// Before the command starts. It does nothing if we have children already, whose orphans would come too.
void adopt_orphans();
// Once it has started: this child is no orphan, and somebody else waits for it.
void set_own_command(pid_t pid);
void stop_adopting_orphans();

// Reaps those that have exited.
std::vector<pid_t> list_orphans();
// The same with their descendants.
std::vector<pid_t> list_orphan_families();

}  // namespace hotprobe::target

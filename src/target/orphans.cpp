#include "target/orphans.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include "target/children.h"

namespace hotprobe::target {
namespace {

// Both belong to the whole process, as the kernel's flag does.
bool is_adopting = false;
pid_t command_pid = 0;

}  // namespace

void adopt_orphans() {
  is_adopting = own_children().empty() && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

void set_own_command(pid_t pid) {
  command_pid = pid;
}

void stop_adopting_orphans() {
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  is_adopting = false;
}

std::vector<pid_t> list_orphans() {
  if (!is_adopting) return {};
  // One that has exited may have left us its own children after the list was made.
  for (;;) {
    std::vector<pid_t> orphans = own_children();
    std::erase(orphans, command_pid);
    if (std::erase_if(orphans, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) == pid; }) == 0)
      return orphans;
  }
}

std::vector<pid_t> list_orphan_families() {
  std::vector<pid_t> all;
  for (const pid_t orphan : list_orphans()) {
    all.push_back(orphan);
    std::ranges::copy(descendants_of(orphan), std::back_inserter(all));
  }
  return all;
}

}  // namespace hotprobe::target

#include "agent/child.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/forked.h"
#include "base/oom.h"
#include "target/memory_guard.h"

namespace hotprobe::agent {
namespace {

constexpr rlim_t kChildHeapBytes = rlim_t{512} << 20;
constexpr int kPassedFd = STDERR_FILENO + 1;
constexpr int64_t kExitNs = 20 * kMillisecond;

}  // namespace

Result<Child> Child::start(const char* role, int passed_fd) {
  HP_TRY(auto sockets, socket_pair());
  ChildProcess::Options options{.ending = {SIGKILL, 0},
                                .program = "/proc/self/exe",
                                .streams = {sockets.second.get(), -1, -1},
                                .isolated = true};
  if (passed_fd >= 0) options.streams.push_back(passed_fd);
  if (const char* folder = std::getenv("HOTPROBE_STATE_DIR"))
    options.environment = {fmt::format("HOTPROBE_STATE_DIR={}", folder)};
  Result<ChildProcess> process = ChildProcess::start({"hotprobe", "agent", role}, options);
  if (!process) return fail_with_code(process.error().error_number, "cannot start a child process");
  return Child(std::move(sockets.first), std::move(*process));
}

std::string Child::describe_end() {
  const auto status = process_.exit_status(kExitNs);
  return status ? describe_exit(*status) : "ended unexpectedly";
}

Result<Link> become_child(const char* name) {
  struct stat status{};
  if (fstat(STDIN_FILENO, &status) != 0 || !S_ISSOCK(status.st_mode))
    return fail_usage("only the agent itself runs this; see hotprobe agent --help");
  prctl(PR_SET_NAME, name);
  const rlimit heap{kChildHeapBytes, kChildHeapBytes};
  setrlimit(RLIMIT_DATA, &heap);
  be_first_oom_victim();  // and not the agent
  target::ease_memory_guard();
  release_memory();
  return Link(Fd(STDIN_FILENO));
}

Fd take_passed_fd() {
  fcntl(kPassedFd, F_SETFD, FD_CLOEXEC);
  return Fd(kPassedFd);
}

void release_memory() {
  malloc_trim(0);
}

}  // namespace hotprobe::agent

// The one owner of a process that we started.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace hotprobe {

// What happens to a child that still runs when its owner is destroyed. It gets the signal and is waited for.
// One that outlasts SIGTERM gets SIGKILL and as long again. One that outlasts the wait is reaped later.
struct ChildEnding {
  int signal = SIGKILL;  // 0 leaves it to end by itself
  int64_t wait_ns = 5 * kSecond;
};

class ChildProcess {
 public:
  struct Options {
    ChildEnding ending;
    std::string program;                   // if it is not the first word
    bool keep_stdout_clean = false;        // its output goes to stderr
    std::vector<int> streams;              // become its descriptors 0, 1 and so on; -1 keeps ours
    std::vector<std::string> environment;  // "NAME=value", added to ours
    bool isolated = false;  // it gets nothing of our environment and, on Linux, no descriptor after `streams`
    bool own_session = false;
    bool own_group = false;  // it keeps the terminal, but does not get its Ctrl-C
  };

  static Result<ChildProcess> start(const std::vector<std::string>& words, const Options& options);
  // A copy of this process, which runs `body` and exits with its result. `what` names it in an error.
  static Result<ChildProcess> fork(std::string_view what, ChildEnding ending,
                                   const std::function<int()>& body);

  // Owns no process, as one that was moved from.
  ChildProcess() = default;
  ChildProcess(ChildProcess&& other) noexcept { *this = std::move(other); }
  ChildProcess& operator=(ChildProcess&& other) noexcept;
  ~ChildProcess() { end(); }

  explicit operator bool() const { return pid_ != 0; }
  pid_t pid() const { return pid_; }
  // As from waitpid; nothing if it still runs after `wait_ns`.
  std::optional<int> exit_status(int64_t wait_ns = 0);
  // Does nothing once it has exited, when its pid may be another's.
  void signal(int number);
  // From now on the caller ends and reaps it.
  pid_t release() { return std::exchange(pid_, 0); }

  // Reaps this thread's children that have outlived their owners. The end of each child does so too.
  static void reap_abandoned();

 private:
  ChildProcess(pid_t pid, ChildEnding ending) : pid_(pid), ending_(ending) {}
  void end();

  pid_t pid_ = 0;
  ChildEnding ending_;
  std::optional<int> status_;
};

// "exited with status 3", "was killed by signal 9"
std::string describe_exit(int status);

// 128 and the signal's number for a process that one has ended.
int shell_status(int status);

}  // namespace hotprobe

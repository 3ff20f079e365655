// A program that we started. Whoever holds it decides how it ends.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace hotprobe {

class ChildProcess {
 public:
  struct Options {
    bool keep_stdout_clean = false;  // its output goes to stderr
    bool own_session = false;
    std::vector<std::string> environment;  // "NAME=value", added to ours
    bool own_group = false;                // it keeps the terminal, but does not get its Ctrl-C
    std::vector<int> streams;              // take the place of its standard input, output and error
  };

  static Result<ChildProcess> start(const std::vector<std::string>& words, const Options& options);

  pid_t pid() const { return pid_; }
  // As from waitpid; nothing if it still runs after `patience_ns`.
  std::optional<int> exit_status(int64_t patience_ns = 0);
  // Kills it if it still runs.
  void kill_and_reap();
  int wait();

 private:
  explicit ChildProcess(pid_t pid) : pid_(pid) {}
  pid_t pid_;
  std::optional<int> status_;
};

// "exited with status 3", "was killed by signal 9"
std::string describe_exit(int status);

// 128 and the signal's number for a process that one has ended.
int shell_status(int status);

}  // namespace hotprobe

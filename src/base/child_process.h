// A user's command that we started. Whoever holds it decides how it ends.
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
  };

  static Result<ChildProcess> start(const std::vector<std::string>& words, const Options& options);

  pid_t pid() const { return pid_; }
  // As from waitpid; nothing if it still runs after `patience_ns`.
  std::optional<int> exit_status(int64_t patience_ns = 0);

 private:
  explicit ChildProcess(pid_t pid) : pid_(pid) {}
  pid_t pid_;
  std::optional<int> status_;
};

// "exited with status 3", "was killed by signal 9"
std::string describe_exit(int status);

}  // namespace hotprobe

#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace hotprobe::device {

// A program that we started. If it still runs at the end, it gets SIGTERM, and SIGKILL after 5 s.
class Child {
 public:
  enum class Output : uint8_t { inherited, to_stderr, discarded };

  // `variable` is NAME=VALUE, or empty.
  static Result<Child> start(const std::vector<std::string>& command, const std::string& variable,
                             Output output);
  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)), status_(other.status_) {}
  Child& operator=(Child&&) = delete;
  ~Child();

  // As a shell gives it; nothing if it still runs at the deadline.
  std::optional<int> exit_status(Deadline deadline);

 private:
  explicit Child(pid_t pid) : pid_(pid) {}
  pid_t pid_;
  std::optional<int> status_;
};

}  // namespace hotprobe::device

#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/child_process.h"
#include "base/clock.h"

namespace hotprobe::device {

// A program that we started. If it still runs at the end, it gets SIGTERM, and SIGKILL after 5 s.
class Child {
 public:
  enum class Output : uint8_t { inherited, to_stderr, discarded };

  // `variable` is NAME=VALUE, or empty.
  static Result<Child> start(const std::vector<std::string>& command, const std::string& variable,
                             Output output);
  Child(Child&& other) noexcept : process_(std::exchange(other.process_, std::nullopt)) {}
  Child& operator=(Child&&) = delete;
  ~Child();

  pid_t pid() const { return process_->pid(); }
  // As a shell gives it; nothing if it still runs at the deadline.
  std::optional<int> exit_status(Deadline deadline);

 private:
  explicit Child(ChildProcess process) : process_(process) {}
  std::optional<ChildProcess> process_;
};

}  // namespace hotprobe::device

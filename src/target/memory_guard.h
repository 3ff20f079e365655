// Keeps hotprobe below the memory limit of its own container. At that limit the kernel kills, and with
// memory.oom.group it kills all that share the container: the agent, or the target.
#pragma once

#include <cstddef>
#include <new>
#include <string>

namespace hotprobe::target {

class MemoryLimitReached : public std::bad_alloc {
 public:
  explicit MemoryLimitReached(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

// For operator new. Every few megabytes it looks at the limit, and throws MemoryLimitReached if that is near.
void guard_allocation(size_t bytes);

// For the agent's children: they may go nearer to the limit, so that a command beside them ends first.
void ease_memory_guard();

// For the server and the agent, which bound their own memory, and are what the others are to spare.
void lift_memory_guard();

}  // namespace hotprobe::target

// Lets a few threads through at a time, in their order, and turns away those that would wait too long.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

namespace hotprobe::server {

class Gate {
  struct Leave {
    void operator()(Gate* gate) const { gate->leave(); }
  };

 public:
  using Pass = std::unique_ptr<Gate, Leave>;

  Gate(size_t places, size_t most_waiting, int64_t longest_wait_ns)
      : free_(places), most_waiting_(most_waiting), longest_wait_(longest_wait_ns) {}

  // Empty if too many wait, or the wait took too long.
  Pass enter();

 private:
  struct Waiter {
    std::condition_variable woken;
    bool admitted = false;
  };
  void leave();

  std::mutex mutex_;
  std::list<Waiter*> waiting_;
  size_t free_;
  size_t most_waiting_;
  std::chrono::nanoseconds longest_wait_;
};

}  // namespace hotprobe::server

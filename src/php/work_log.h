// The requests and jobs of servers that keep no account of them. A thread of our own looks at what each
// worker does, up to 2,000 times a second.
#pragma once

#include <array>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "php/long_lived.h"

namespace hotprobe::php {

// How likely looks at uneven moments are to meet something that lasts so long.
class LookGaps {
 public:
  void add(int64_t gap_ns);
  double chance_to_meet(int64_t duration_ns) const;

 private:
  struct Size {
    int64_t count = 0;
    int64_t total_ns = 0;
  };
  std::array<Size, 64> by_logarithm_{};
};

class WorkLog {
 public:
  struct Worker {
    pid_t pid = 0;
    uint64_t thread = 0;
    Interpreter interpreter;
    bool is_under_roadrunner = false;
    std::weak_ptr<void> life;  // it is followed for as long as this lasts
  };
  struct Entry {
    pid_t pid = 0;
    uint64_t thread = 0;
    Work work;
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    bool is_unfinished = false;
    bool is_brief = false;  // others like it can have come and gone between any two looks
    uint64_t unseen = 0;    // so many came and went, by estimate, while we were held up
  };

  WorkLog();

  // `reader` is the sampler's, and is not kept.
  void watch(Worker worker, const std::shared_ptr<StackReader>& reader);
  // Those that have ended since the last call.
  std::vector<Entry> take();
  // After it, take() also has those that are still running.
  void stop();

  // Whether it logs such work. A coroutine shows only while it is on a core.
  static bool follows(const Work& work) { return work.mark != 0 && !work.is_in_coroutine; }

 private:
  struct Followed {
    Worker worker;
    std::shared_ptr<StackReader> reader;
    int64_t looked_ns = 0;
    std::optional<Entry> open;
    int looks = 0;                     // that have met it
    std::optional<int64_t> missed_ns;  // the first look since then that has not
    uint64_t ended_mark = 0;
  };

  void run(const std::stop_token& stop);
  std::optional<Work> work_in(const Stack& stack, const Followed& followed, ProcessMemory& memory);
  bool look_at(Followed& followed);
  void end(Followed& followed, int64_t now_ns, bool is_unfinished = false);

  std::mutex mutex_;
  std::condition_variable_any waking_;
  std::list<Followed> workers_;
  std::weak_ptr<StackReader> last_original_;
  std::shared_ptr<StackReader> last_copy_;
  std::vector<Entry> ended_;
  Snapshot snapshot_;
  LookGaps gaps_;
  double unseen_ = 0;
  int64_t period_ns_;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace hotprobe::php

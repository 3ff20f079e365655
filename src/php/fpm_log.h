// The requests of FPM's workers, one by one. Its scoreboard has the exact start and length of each worker's
// latest, so a thread of our own reads it: as seldom as still misses next to none.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "php/request.h"
#include "php/scoreboard.h"

namespace hotprobe::php {

class FpmLog {
 public:
  struct Worker {
    pid_t pid = 0;
    pid_t ns_pid = 0;
    pid_t board_pid = 0;  // a process that has the scoreboard, and best outlives the worker
    uint64_t slot = 0;
    Globals globals;
    uint32_t status_offset = 0;
    Range method;  // in its slot
    bool is_newborn = false;
  };
  struct Entry {
    pid_t pid = 0;
    uint64_t number = 0;
    Endpoint endpoint;
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    std::string status;
    uint64_t unseen = 0;  // if not 0, it only counts so many that came and went between two reads
  };

  FpmLog();

  void watch(const Worker& worker);
  // Those that have ended since the last call.
  std::vector<Entry> take();
  // After it, take() also has those that are still running.
  void stop();

 private:
  struct Followed {
    Worker worker;
    std::optional<uint64_t> told;  // the number up to which all are accounted for
    std::optional<Entry> open;
    uint64_t context = 0;
  };

  void run(const std::stop_token& stop);
  void read_all();
  bool follow(Followed& followed, const FpmProgress& progress, int64_t now_ns);
  void begin(Followed& followed, const FpmProgress& progress, int64_t now_ns);
  void end(Followed& followed, int64_t end_ns, std::string status);

  const int64_t began_ns_;
  std::mutex mutex_;
  std::condition_variable_any waking_;
  std::map<pid_t, Followed> workers_;
  std::vector<Entry> ended_;
  Snapshot board_, own_;
  int64_t period_ns_;
  int64_t next_slowing_ns_ = 0;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace hotprobe::php

#pragma once

#include <list>
#include <map>
#include <set>

#include "agent/examiners.h"
#include "agent/pod_watcher.h"
#include "agent/scanner.h"
#include "agent/tracked.h"

namespace hotprobe::agent {

// Finds the processes of this machine, and keeps a worker on each that is to be profiled. It never touches
// one itself.
class Supervisor {
 public:
  // `pods` is null without an API server. It and the config must outlive it.
  Supervisor(const Config& config, const PodWatcher* pods, std::function<void(Format, Upload)> upload);

  // Waits for something to do, or for a signal, and does it. True if it has scanned, or a worker has
  // attached.
  bool step();
  // Fires the rule `signal` for each target that has rules.
  void pass_on_trigger();
  // Lets every target go. Workers that are not done by the deadline are killed, and their probes leave alone.
  void finish_by(Deadline deadline);

  // All but the destinations and the address.
  Status status() const;

 private:
  struct Entry {
    Tracked tracked;
    std::optional<std::pair<uint64_t, std::string>> planned_at;  // by PodWatcher::changes and doubt
    int64_t found_ns = monotonic_ns();
    bool has_pod = false;  // from the API server
  };
  struct Unreadable {
    std::string reason;
    std::optional<Deadline> next_try;  // none after a refusal, which would only be logged again
  };

  void list_processes(Scanner::Depth depth);
  void scan();
  void ask_unless_refused(pid_t pid);
  void remember_refusal(pid_t pid);
  void take(Examiners::Answer answer);
  void forget(pid_t pid);
  void plan(Entry& entry);
  // Returns how long it has to wait before it can have a worker; 0 if it can now.
  int64_t hold_back(Entry& entry);
  void start_workers();
  // True if a worker has ended.
  bool wait_and_listen(int64_t longest_ns, const std::vector<int>& other_fds);

  const PodWatcher* pods_;
  Tracked::Shared shared_;
  Scanner scanner_;
  Examiners examiners_;
  std::map<pid_t, std::unique_ptr<Entry>> entries_;
  std::list<std::unique_ptr<Entry>> departed_;  // their workers still have a last chunk
  std::map<pid_t, Unreadable> unreadable_;
  // What a security module refused, each with what to say of it.
  std::map<std::string, std::string> refused_kinds_;
  std::set<std::string> logged_refusals_;
  Deadline next_scan_ = Deadline::after(0);
  Deadline next_glance_ = Deadline::after(0);
  Deadline next_start_ = Deadline::after(0);
  int64_t scan_ns_ = 0;
  uint64_t scans_ = 0;
};

}  // namespace hotprobe::agent

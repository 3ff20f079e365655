#pragma once

#include <map>
#include <memory>

#include "base/clock.h"
#include "php/core_watch.h"
#include "php/family.h"
#include "php/pool.h"
#include "php/query_waits.h"
#include "php/threads.h"
#include "profile/thread_registry.h"

namespace hotprobe::php {

struct SampledRequest;

struct Usage {
  int64_t cpu_ns = 0;
  int64_t waited_ns = 0;  // for a core
};

// One thread that is being sampled.
struct ThreadReading {
  Interpreter interpreter;
  CoreWatch watch;
  Usage settled;
  // What the wall samples show it in; nothing once it has run since.
  std::optional<profile::ThreadState> shown_state;
  // What it uses after the last look if it exits before the next, on average. The kernel then no longer says.
  int64_t last_stretch_ns = 0;
  int64_t moved_ns = unix_ns();                 // the last look before which it had run
  std::vector<profile::FrameRef> shown_frames;  // none while it is idle

  // For RequestTracker.
  bool is_prepared = false;
  bool is_logged = false;
  std::shared_ptr<void> polled;  // once WorkLog follows it
  std::shared_ptr<SampledRequest> request;
  uint64_t request_mark = 0;
  std::optional<int64_t> went_on_ns;  // the first look, since its stack was read, before which it had run
  bool has_served = false;
  QueryWait query_wait;
  int64_t holder_seen_ns = 0;  // 0 unless it is shown waiting for a lock

  // For MemoryWatch.
  std::optional<runtime::HeapUsage> memory;
  uint64_t charged_peak_bytes = 0;
  uint64_t charged_mark = 0;
  Deadline next_heap_search = Deadline::after(0);
};
using Watched = profile::ThreadRegistry<ThreadReading>::Entry;

// Follows the workers of a pool, or one process, and their threads, as they come and go.
class ProcessSet {
 public:
  struct Member {
    ProcessMemory memory;
    profile::ThreadRegistry<ThreadReading> threads;
    std::shared_ptr<StackReader> reader;  // null while it runs no PHP
    std::optional<Worker> threaded;  // kept only for ZTS: a pool may have more workers than we descriptors
    ThreadFinder finder;
    profile::Process described;
    std::optional<int64_t> cpu_ns;
    int refreshes = 0;
    bool is_under_roadrunner = false;
    Range statics;
    // Of one that runs no PHP yet.
    std::string program;
    int64_t met_ns = 0;
    int64_t next_try_ns = 0;
  };

  ProcessSet(const target::Process& process, const Runtime& runtime, Reach reach,
             profile::RecordingBuilder& builder);

  // Both return whether a new program has started.
  bool refresh(int64_t now_ns);
  // Only takes in newcomers. It is cheap enough for each look, so that a short life has its fair chance.
  bool welcome(int64_t now_ns);
  // Of the threads since the last call, as far as they have been looked at.
  Usage take_usage();
  // For one whose memory is no longer what it was. If it is still there, the next refresh starts over with
  // it.
  void drop(pid_t pid, int64_t now_ns);

  const std::map<pid_t, pid_t>& parents() const { return family_.parents(); }
  std::map<pid_t, Member>& members() { return members_; }

 private:
  bool admit_newcomers(int64_t now_ns);
  bool is_worth_a_try(pid_t pid, Member& member, int64_t now_ns) const;
  bool admit(pid_t pid, pid_t parent, Member& member, int64_t now_ns);
  std::shared_ptr<StackReader> reader_for(const Layout& layout, const Worker& worker);
  void count_usage(pid_t pid, Member& member);
  void update_threads(Member& member, const Worker& worker, int64_t now_ns);

  const target::Process& process_;
  const Runtime& runtime_;
  profile::RecordingBuilder& builder_;
  Reach reach_;
  Family family_;
  int64_t began_ns_ = unix_ns();
  std::map<pid_t, Member> members_;
  Usage usage_;
  // A server's workers share one reader until the master reloads, which moves everything.
  std::shared_ptr<StackReader> reader_;
  Globals reader_globals_;
};

}  // namespace hotprobe::php

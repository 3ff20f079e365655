#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "profile/builder.h"
#include "target/threads.h"

namespace hotprobe::dotnet::clr {

// The lifecycle of a target's threads, from two witnesses. The probe knows the managed ones, exactly and by
// the ids of the target's PID namespace; /proc knows all of them, with both ids, but only when we look.
class ThreadRoster {
 public:
  using ThreadKey = profile::RecordingBuilder::ThreadKey;
  struct Ending {
    ThreadKey thread = 0;
    int64_t time_ns = 0;
    bool exact = false;
  };

  ThreadRoster(const target::Process& process, profile::RecordingBuilder& builder, uint32_t probe_thread);

  // Returns the threads that the probe may not know of. It is cheap when nothing has changed.
  std::vector<uint32_t> scan(int64_t now_ns);
  // A thread gets its name after it has started, and may change it.
  void refresh_names();

  ThreadKey key_of(uint32_t ns_id, int64_t time_ns);
  void started(uint32_t ns_id, uint64_t managed_id, int64_t time_ns);
  void ended(uint32_t ns_id, uint64_t managed_id, int64_t time_ns, bool exact);
  void named(uint32_t ns_id, uint64_t managed_id, std::string name);

  // The caller passes these to the builder, in order with the samples that it holds back.
  std::vector<Ending> take_endings() { return std::exchange(endings_, {}); }
  std::vector<Ending> end_all(int64_t time_ns);

 private:
  struct Entry {
    ThreadKey key = 0;
    uint32_t os_id = 0;
    int64_t first_seen_ns = 0;
    int64_t last_seen_ns = 0;
    int64_t ended_ns = 0;
    bool announced = false;  // by the probe
    bool missing = false;    // from the last scan
    bool fully_named = false;
  };
  Entry* add(uint32_t ns_id, int64_t start_ns, bool exact);
  void end(Entry& entry, int64_t time_ns, bool exact);
  bool adopt(const target::Task& task, int64_t now_ns);
  void refresh_name(const Entry& entry);

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  uint32_t probe_thread_;
  std::unordered_map<uint32_t, Entry> by_ns_id_;
  std::set<uint32_t> listed_os_ids_;
  std::map<uint64_t, std::string> names_before_start_;  // by managed id
  std::vector<Ending> endings_;
  int64_t scanned_ns_ = 0;
  int64_t native_started_ns_ = 0;
  bool changed_ = true;
};

}  // namespace hotprobe::dotnet::clr

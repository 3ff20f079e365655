#pragma once

#include <set>

#include "profile/thread_registry.h"
#include "target/threads.h"

namespace hotprobe::sampling {

using ThreadKey = profile::RecordingBuilder::ThreadKey;

// The lives and names of a target's threads, from two witnesses. An engine knows some of them exactly; /proc
// knows all of them, but only when we look.
class ThreadWatch {
 public:
  // The PID namespace of the ids that the engine uses, and so of those here.
  enum class Ids : uint8_t { ours, targets };
  using Ending = profile::ThreadEnding;

  // `own_thread` is the engine's, and is left out.
  ThreadWatch(const target::Process& process, profile::RecordingBuilder& builder, Ids ids,
              uint32_t own_thread = 0)
      : process_(process), builder_(builder), ids_(ids), own_thread_(own_thread), registry_(builder) {}

  // Returns the threads that the engine may not know of. It is cheap when nothing has changed.
  std::vector<uint32_t> scan(int64_t now_ns);
  // A thread gets its name after it has started, and may change it.
  void refresh_names();

  ThreadKey key_of(uint32_t id, int64_t time_ns);
  // Until it has a name of its own, it has that of `parent_id`.
  void started(uint32_t id, int64_t time_ns, uint32_t parent_id = 0);
  void ended(uint32_t id, int64_t time_ns);
  void named(uint32_t id, std::string name);
  void end_all(int64_t time_ns);

  // The pipeline passes these to the builder, in order with the samples.
  std::vector<Ending> take_endings() { return registry_.take_endings(); }

 private:
  struct Seen {
    uint32_t os_id = 0;
    int64_t first_seen_ns = 0;
    int64_t announced_ns = 0;  // by the engine
    bool missing = false;      // from the last scan
    bool fully_named = false;
  };

  using Entry = profile::ThreadRegistry<Seen>::Entry;

  Entry* find(uint32_t id) { return registry_.find({id}); }
  profile::Thread* thread_of(const Entry* entry) const;
  Entry* add(uint32_t id, int64_t start_ns, bool exact);
  bool adopt(uint32_t id, const target::Task& task, int64_t now_ns);
  void refresh_name(const Entry& entry);

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  Ids ids_;
  uint32_t own_thread_;
  profile::ThreadRegistry<Seen> registry_;
  std::set<uint32_t> listed_os_ids_;
  int64_t scanned_ns_ = 0;
  int64_t unannounced_start_ns_ = 0;
  bool changed_ = true;
};

}  // namespace hotprobe::sampling

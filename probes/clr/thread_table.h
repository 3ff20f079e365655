// The threads that are being sampled, and their CPU timers. Managed threads announce themselves; hotprobe
// names the others, which the runtime does not list.
#pragma once

#include <atomic>
#include <span>

#include "clr/runtime_api.h"

namespace hotprobe::probe::thread_table {

constexpr size_t kCapacity = 16384;

// The atomic fields are used without the table's lock, by the probe's thread and the signal handler.
struct Entry {
  std::atomic<uint32_t> thread;    // 0: free
  std::atomic<uint32_t> occupant;  // counts the threads that have had this entry
  std::atomic<ThreadId> managed_id;
  std::atomic<uint64_t> stack_end;  // 0 until it is known
  std::atomic<int64_t> added_ns;
  std::atomic<int64_t> safe_from_cpu_ns;  // see fault_shield::kLongestHandlingNs

  std::atomic<bool> busy;                   // see busy_threads.h
  std::atomic<bool> is_fragile;             // see call_restart::restart
  std::atomic<bool> was_found_in_fault;     // by a nudge; see fault_shield.h
  std::atomic<int64_t> sampled_cpu_ns;      // how far samples have accounted for its CPU clock
  std::atomic<uint32_t> ticks_since_found;  // signals of its timer since a look found it running

  // What the signal on its way is to sample.
  std::atomic<int64_t> wanted_cpu_ns;
  std::atomic<int64_t> wanted_wall_time_ns;
  std::atomic<wire::ThreadState> wanted_state;

  int timer;
  bool has_timer;
};

// What a signal carries.
struct SignalValue {
  enum class Sender : uint16_t { timer, look, lesson, farewell };
  uint32_t thread;
  uint16_t entry;
  Sender sender;
};

void open(int64_t cpu_period_ns, uint64_t main_stack_end);
// Deletes the timers. The entries stay readable until the next open().
void close();

void set_cpu_period(int64_t cpu_period_ns);

// Call it after the thread callbacks are switched on.
void add_existing_managed(Runtime& runtime);
void add_managed(ThreadId managed_id, uint32_t thread);
void remove_managed(ThreadId managed_id);
void add_native(uint32_t thread);
void remove_ended_native();

// 0 if it has not started.
uint32_t thread_of(ThreadId managed_id);

// Every entry that has been in use.
std::span<Entry> entries();
inline size_t index_of(const Entry& entry) {
  return &entry - entries().data();
}

// For the probe's thread, one at a time: keeps the runtime from freeing an entry's Thread object.
class Hold {
 public:
  explicit Hold(const Entry& entry);
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold();
  // 0 if the thread is native, or gone.
  ThreadId id() const { return id_; }

 private:
  ThreadId id_;
};

}  // namespace hotprobe::probe::thread_table

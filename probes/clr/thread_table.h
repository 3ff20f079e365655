// The threads that are being sampled, and their CPU timers. Managed threads announce themselves; hotprobe
// names the others, which the runtime does not list.
#pragma once

#include <atomic>
#include <span>

#include "clr/runtime_api.h"

namespace hotprobe::probe::thread_table {

constexpr size_t kCapacity = 16384;

// The atomic fields can be read without the table's lock, as they must be while the runtime is suspended.
struct Entry {
  std::atomic<uint32_t> thread;    // 0: free
  std::atomic<uint32_t> occupant;  // counts the threads that have had this entry
  std::atomic<ThreadId> managed_id;
  // A bit for each of its last samples, the latest lowest: set if it was in a spin-wait, or is not known.
  std::atomic<uint8_t> spin_history;
  int timer;
  bool has_timer;
};

// What a timer's signal carries.
struct SignalValue {
  uint32_t thread;
  uint32_t entry;
};

void open(int64_t cpu_period_ns);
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

}  // namespace hotprobe::probe::thread_table

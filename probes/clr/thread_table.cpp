#include "clr/thread_table.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <csignal>

#include "clr/os.h"
#include "clr/output.h"

namespace hotprobe::probe::thread_table {
namespace {

// Never held across a call that can wait for the runtime: callbacks take it under the runtime's own locks.
constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
struct Lock {
  Lock() { pthread_mutex_lock(&mutex); }
  Lock(const Lock&) = delete;
  ~Lock() { pthread_mutex_unlock(&mutex); }
};

// Only the pages that are touched take memory.
constinit std::array<Entry, kCapacity> table{};
constinit std::atomic<size_t> used = 0;
constinit bool is_open = false;
constinit int64_t period_ns = 0;
constinit uint64_t spare_timers = 0;

// The threads that ended while the runtime's list was being read: their ids point to freed memory.
constinit bool listing = false;
constinit std::array<ThreadId, 1024> ended_while_listing{};
constinit size_t ended_count = 0;

void set_timer(const Entry& entry) {
  // A random first expiry gives a short-lived thread its fair chance of a sample.
  const itimerspec times{to_timespec(period_ns), to_timespec(random_up_to(period_ns))};
  system_call(SYS_timer_settime, entry.timer, 0, &times, nullptr);
}

void start_timer(Entry& entry) {
  if (period_ns == 0) return;
  const uint32_t thread = entry.thread;
  sigevent event{};
  event.sigev_value =
      std::bit_cast<sigval>(SignalValue{thread, static_cast<uint32_t>(&entry - table.data())});
  event.sigev_signo = SIGPROF;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = static_cast<pid_t>(thread);
  entry.has_timer =
      spare_timers > 0 && system_call(SYS_timer_create, cpu_clock_of(thread), &event, &entry.timer) == 0;
  if (entry.has_timer) {
    --spare_timers;
    set_timer(entry);
  } else if (cpu_time_ns(thread) >= 0) {
    ++output::page().threads_without_timer;
  }
}

void stop_timer(Entry& entry) {
  if (!entry.has_timer) return;
  system_call(SYS_timer_delete, entry.timer);
  entry.has_timer = false;
  ++spare_timers;
}

void release(Entry& entry) {
  entry.managed_id = 0;
  entry.thread = 0;
  stop_timer(entry);
}

template <typename Predicate>
Entry* find(Predicate matches) {
  for (Entry& entry : entries()) {
    if (matches(entry)) return &entry;
  }
  return nullptr;
}

// Starts afresh even if the id is known, because it may have been reused.
void occupy(uint32_t thread, ThreadId managed_id) {
  Entry* entry = find([&](const Entry& e) { return e.thread == thread; });
  if (entry == nullptr) entry = find([](const Entry& e) { return e.thread == 0; });
  if (entry == nullptr && used < kCapacity) entry = &table[used++];
  if (entry == nullptr) {
    ++output::page().threads_without_timer;
    return;
  }
  release(*entry);
  ++entry->occupant;
  entry->thread = thread;
  entry->managed_id = managed_id;
  start_timer(*entry);
  entry->spin_history = listing && entry->has_timer ? 0b111 : 0;
}

bool is_known(ThreadId managed_id) {
  return find([&](const Entry& e) { return e.managed_id == managed_id; }) != nullptr;
}

}  // namespace

std::span<Entry> entries() {
  return {table.data(), used};
}

void open(int64_t cpu_period_ns) {
  const Lock lock;
  for (Entry& entry : entries()) release(entry);
  used = 0;
  // Each timer takes one of the user's pending signals, and the runtime aborts if it cannot send its own.
  rlimit limit{};
  system_call(SYS_getrlimit, RLIMIT_SIGPENDING, &limit);
  spare_timers = limit.rlim_cur / 4;
  period_ns = cpu_period_ns;
  listing = true;
  ended_count = 0;
  is_open = true;
}

void close() {
  const Lock lock;
  is_open = false;
  for (Entry& entry : entries()) stop_timer(entry);
}

void set_cpu_period(int64_t cpu_period_ns) {
  const Lock lock;
  if (period_ns == 0 || cpu_period_ns == 0 || cpu_period_ns == period_ns) return;
  period_ns = cpu_period_ns;
  for (const Entry& entry : entries()) {
    if (entry.has_timer) set_timer(entry);
  }
}

void add_existing_managed(Runtime& runtime) {
  ComPointer<IdEnumerator> threads;
  const bool listed = runtime.threads(threads.out()) == kOk;
  for (ThreadId id = 0; listed && threads->next(id);) {
    const Lock lock;
    if (ended_count > ended_while_listing.size()) break;
    if (std::count(ended_while_listing.begin(), ended_while_listing.begin() + ended_count, id) > 0) continue;
    uint32_t thread = 0;
    if (!is_known(id) && runtime.os_thread(id, &thread) == kOk && thread != 0 && cpu_time_ns(thread) >= 0) {
      occupy(thread, id);
    }
  }
  const Lock lock;
  listing = false;
}

void add_managed(ThreadId managed_id, uint32_t thread) {
  const Lock lock;
  if (!is_open || thread == 0 || is_known(managed_id)) return;
  occupy(thread, managed_id);
  output::write(wire::ThreadStarted{{now_ns(), managed_id, thread, true}});
}

void remove_managed(ThreadId managed_id) {
  const Lock lock;
  if (listing && ended_count++ < ended_while_listing.size())
    ended_while_listing[ended_count - 1] = managed_id;
  Entry* entry = find([&](const Entry& e) { return e.managed_id == managed_id; });
  const uint32_t thread = entry != nullptr ? entry->thread.load() : 0;
  if (entry != nullptr) release(*entry);
  // The finalizer reports, much later, a native thread that once ran managed code.
  output::write(wire::ThreadEnded{{now_ns(), managed_id, thread, thread == current_thread()}});
}

void add_native(uint32_t thread) {
  const Lock lock;
  const Entry* known = find([&](const Entry& e) { return e.thread == thread; });
  if (is_open && (known == nullptr || known->managed_id == 0)) occupy(thread, 0);
}

void remove_ended_native() {
  const Lock lock;
  for (Entry& entry : entries()) {
    if (entry.thread != 0 && entry.managed_id == 0 && cpu_time_ns(entry.thread) < 0) release(entry);
  }
}

uint32_t thread_of(ThreadId managed_id) {
  const Lock lock;
  const Entry* entry = find([&](const Entry& e) { return e.managed_id == managed_id; });
  return entry != nullptr ? entry->thread.load() : 0;
}

}  // namespace hotprobe::probe::thread_table

#include "clr/thread_table.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <csignal>

#include "clr/fault_shield.h"
#include "clr/os.h"
#include "clr/output.h"

namespace hotprobe::probe::thread_table {
namespace {

// Bounded, in case the probe's thread is starved of CPU.
constexpr int64_t kHoldTimeoutNs = 2 * kSecond;
// More than this is far from full; the smallest that a thread can have is 16 KiB.
constexpr uint64_t kSmallStackBytes = 64 << 10;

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
constinit uint32_t main_thread = 0;
constinit uint64_t main_thread_stack_end = 0;
constinit std::atomic<ThreadId> held = 0;

// The threads that ended while the runtime's list was being read: their ids point to freed memory.
constinit bool listing = false;
constinit std::array<ThreadId, 1024> ended_while_listing{};
constinit size_t ended_count = 0;

// A native thread may have no alternate stack, and a signal takes some 4 KiB of its own. glibc keeps a
// thread's list of robust mutexes in its descriptor, which is at the upper end of the stack.
bool has_small_stack(uint32_t thread) {
  uint64_t list = 0;
  size_t size = 0;
  if (thread == main_thread || system_call(SYS_get_robust_list, thread, &list, &size) != 0 || list == 0)
    return false;
  return !is_readable(list - kSmallStackBytes, kSmallStackBytes);
}

void set_timer(const Entry& entry) {
  // A random first expiry gives a short-lived thread its fair chance of a sample.
  const int64_t first_ns = std::max(random_up_to(period_ns), entry.safe_from_cpu_ns - entry.sampled_cpu_ns);
  const itimerspec times{to_timespec(period_ns), to_timespec(first_ns)};
  system_call(SYS_timer_settime, entry.timer, 0, &times, nullptr);
}

void start_timer(Entry& entry) {
  const uint32_t thread = entry.thread;
  if (period_ns == 0 || (entry.managed_id == 0 && has_small_stack(thread))) return;
  sigevent event{};
  event.sigev_value = std::bit_cast<sigval>(SignalValue{thread, static_cast<uint16_t>(index_of(entry))});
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
  const int64_t cpu_ns = cpu_time_ns(thread);
  entry->stack_end = thread == main_thread ? main_thread_stack_end : 0;
  entry->added_ns = now_ns();
  entry->safe_from_cpu_ns = listing ? cpu_ns + fault_shield::kLongestHandlingNs : 0;
  entry->busy = true;
  entry->is_fragile = false;
  entry->sampled_cpu_ns = cpu_ns;
  entry->ticks_since_found = 0;
  entry->wanted_cpu_ns = 0;
  entry->wanted_state = wire::ThreadState::not_asked;
  ++entry->occupant;
  entry->thread = thread;
  entry->managed_id = managed_id;
  start_timer(*entry);
}

bool is_known(ThreadId managed_id) {
  return find([&](const Entry& e) { return e.managed_id == managed_id; }) != nullptr;
}

void forget_managed(ThreadId managed_id) {
  const Lock lock;
  if (listing && ended_count++ < ended_while_listing.size())
    ended_while_listing[ended_count - 1] = managed_id;
  Entry* entry = find([&](const Entry& e) { return e.managed_id == managed_id; });
  const uint32_t thread = entry != nullptr ? entry->thread.load() : 0;
  if (entry != nullptr) release(*entry);
  // The finalizer reports, much later, a native thread that once ran managed code.
  output::write(wire::ThreadEnded{{now_ns(), managed_id, thread, thread == current_thread()}});
}

}  // namespace

std::span<Entry> entries() {
  return {table.data(), used};
}

void open(int64_t cpu_period_ns, uint64_t main_stack_end) {
  const Lock lock;
  main_thread = system_call(SYS_getpid);
  main_thread_stack_end = main_stack_end;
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
  if (cpu_period_ns == period_ns) return;
  const int64_t old_period_ns = period_ns;
  period_ns = cpu_period_ns;
  for (Entry& entry : entries()) {
    if (entry.thread == 0) continue;
    // What a far coarser rate has left unsampled must not be made up for at the new one.
    if (old_period_ns == 0 || 2 * period_ns < old_period_ns) entry.sampled_cpu_ns = cpu_time_ns(entry.thread);
    if (entry.has_timer) set_timer(entry);
    if (old_period_ns == 0) start_timer(entry);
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
  forget_managed(managed_id);
  wait_until(kHoldTimeoutNs, [&] { return held != managed_id; });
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

Hold::Hold(const Entry& entry) : id_(entry.managed_id) {
  held = id_;
  if (entry.managed_id != id_) id_ = 0;
}

Hold::~Hold() {
  held = 0;
}

uint32_t thread_of(ThreadId managed_id) {
  const Lock lock;
  const Entry* entry = find([&](const Entry& e) { return e.managed_id == managed_id; });
  return entry != nullptr ? entry->thread.load() : 0;
}

}  // namespace hotprobe::probe::thread_table

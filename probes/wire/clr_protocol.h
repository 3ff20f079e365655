// What hotprobe and the CoreCLR probe say to each other. Commands go to the probe over a socket, which is
// also its lease; after a greeting, everything comes back through the ring. Both sides come from one build,
// so nothing is versioned. Times are the target's CLOCK_MONOTONIC, and thread ids are those of its PID
// namespace.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "probe_arch/wire_sizes.h"
#include "wire/copy_plan.h"

namespace hotprobe::wire {

constexpr int64_t kLeaseNs = 5'000'000'000;
constexpr uint32_t kMaxStackFrames = 1024;
constexpr const char* kProbeThreadName = "hotprobe";

// The client data of AttachProfiler.
struct AttachData {
  std::array<char, 108> socket_path;
  std::array<char, 512> library_path;  // empty unless the probe is to open or remove it
  bool remove_library;
  bool keep_library_open;  // so that a later attach can find the copy that musl will not unmap
};

// HRESULTs by which the probe declines to attach.
constexpr uint32_t kCannotConnect = 0xA0480001;
constexpr uint32_t kAlreadyAttached = 0xA0480002;
constexpr uint32_t kRuntimeTooOld = 0xA0480003;

// The shared memory has a SharedPage, a CopyPlan, and then the ring.
constexpr uint64_t kCopyPlanOffset = 4096;
constexpr uint64_t kRingOffset = 36 << 10;
static_assert(kCopyPlanOffset + sizeof(CopyPlan) <= kRingOffset);

// As many threads can copy objects at once, each through a file of its own.
constexpr size_t kCopiers = 12;

struct SharedPage {
  alignas(64) std::atomic<uint64_t> read_position;
  alignas(64) std::atomic<uint64_t> handler_ns;
  std::atomic<uint64_t> dropped_samples;
  std::atomic<uint64_t> dropped_records;  // of other kinds
  std::atomic<uint64_t> threads_without_timer;
  std::atomic<uint64_t> samples_by_fallback;  // of busy threads, by their timers, for want of looks
  std::atomic<uint64_t> fragile_threads;      // each has had a call fail with EINTR
  // The CPU time of the probe's thread, for cpu samples, for wall samples and for all else.
  std::atomic<uint64_t> cpu_thread_ns;
  std::atomic<uint64_t> wall_thread_ns;
  std::atomic<uint64_t> naming_thread_ns;
  std::atomic<uint64_t> is_sampling;  // set some time after Hello, which has to come before any sample
};

// Commands.

struct Rates {
  int64_t cpu_period_ns;  // 0: off
  int64_t wall_period_ns;
};

struct Lookup {
  uint64_t address;
  int64_t time_ns;  // when the code was seen running
};

enum class CommandType : uint32_t {
  add_copier,  // only before start; it carries the descriptor of the file
  start,
  renew_lease,
  set_rates,
  watch_thread,
  find_methods,
  map_il,
  read_calls
};

constexpr uint32_t kMaxLookups = 256;
struct Command {
  CommandType type;
  uint32_t thread;              // watch_thread
  Rates rates;                  // start, set_rates
  uint64_t ring_bytes;          // start, which also carries the descriptor of the shared memory
  uint64_t main_stack_end;      // start
  bool may_use_signal;          // start
  bool may_monitor_exceptions;  // start
  uint64_t lookup_count;        // the questions; the rest of the array is not sent
  std::array<Lookup, kMaxLookups> lookups;
};

// Records. Each payload begins with its struct.

// Not bool, which has only two valid values.
using Flag = uint8_t;

enum class RecordType : uint32_t {
  hello = 1,
  sample,
  wall_tick,
  thread_started,
  thread_ended,
  thread_name,
  gc_pause,
  method,
  il_map,
  call_code,
  code_unloaded,
  module_loaded,
  module_unloaded,
  goodbye,
};

struct Hello {
  static constexpr RecordType kType = RecordType::hello;
  int64_t time_ns;
  int64_t unix_ns;
  uint32_t probe_thread;
  Flag signal_taken;
};

enum class ThreadState : uint8_t { not_asked, running, runnable, asleep };

// Where a sample's stack begins, and so which of its registers are known.
enum class Origin : uint8_t {
  signal,         // all
  system_call,    // sp and ip, of a thread that is blocked
  native_call,    // sp, fp and ip of the managed method that has called native code
  runtime_frame,  // an sp below the last managed method, and a guess at fp
  // These have no stack.
  native_thread,
  unreachable,  // in managed code, and it cannot be signalled
  unchanged,    // it has not run since its last wall sample
  unsampled,    // CPU time that a thread's clock shows, and no sample has met
};

// For cpu, for wall time or for both; if for neither, it shows what goes on below `native_call`.
// Followed by the top of the stack, the links, the bytes at the root end, and the copied objects.
struct Sample {
  static constexpr RecordType kType = RecordType::sample;
  int64_t time_ns;
  int64_t cpu_ns;
  int64_t wall_time_ns;  // when the thread was found in `state`; its stack can come later
  uint64_t native_call;  // tells apart the places where managed code calls native code; else 0
  std::array<uint64_t, kRegisterCount> registers;  // numbered as in DWARF
  uint64_t code_address;
  std::array<char, kSampleCodeBytes> code;
  uint64_t root_address;
  uint32_t thread;
  uint32_t code_bytes;
  uint32_t top_bytes;
  uint32_t link_count;
  uint32_t root_bytes;
  uint32_t object_bytes;
  Origin origin;
  ThreadState state;
  Flag after_fault;  // the signal had to wait for the handling of a fault, and the leaf is the probe
  Flag in_pause;     // the runtime was suspended, as for a collection
};

// A frame record from beyond the copied part of a deep stack.
struct FrameLink {
  uint64_t address;
  uint64_t saved_fp;
  uint64_t return_address;
  std::array<uint64_t, kWordsAboveRecord>
      above;  // a caller without a frame of its own has its return address here
};

// Ends a look at all threads; the ones without a sample are as they were.
struct WallTick {
  static constexpr RecordType kType = RecordType::wall_tick;
  int64_t time_ns;
  uint32_t missed_threads;  // they moved during each attempt to copy their stacks
};

struct ThreadEvent {
  int64_t time_ns;
  uint64_t managed_id;
  uint32_t thread;
  Flag exact;
};
struct ThreadStarted : ThreadEvent {
  static constexpr RecordType kType = RecordType::thread_started;
};
struct ThreadEnded : ThreadEvent {
  static constexpr RecordType kType = RecordType::thread_ended;
};
// Followed by UTF-16. `thread` is 0 if it has not started yet.
struct ThreadName : ThreadEvent {
  static constexpr RecordType kType = RecordType::thread_name;
};

struct GcPause {
  static constexpr RecordType kType = RecordType::gc_pause;
  int64_t start_ns;
  int64_t end_ns;
};

// Followed by four zero-terminated UTF-16 strings: method, type, assembly and the module's path.
struct Method {
  static constexpr RecordType kType = RecordType::method;
  enum class Status : uint32_t { found, dynamic, not_a_method, unloaded, ask_again };
  Lookup asked;
  uint64_t start;  // with size 0 if the runtime does not tell
  uint64_t module;
  uint32_t size;
  uint32_t token;
  Status status;
  Flag collectible;
  std::array<char, kPrologueBytes> first_bytes;
};

// Followed by IlRange entries.
struct IlMap {
  static constexpr RecordType kType = RecordType::il_map;
  uint64_t method_start;
};
struct IlRange {
  uint32_t il_offset;
  uint32_t native_start;
  uint32_t native_end;
};

// The instructions before a return address; zeros if they cannot be read.
struct CallCode {
  static constexpr RecordType kType = RecordType::call_code;
  uint64_t return_address;
  std::array<char, kCallBytes> bytes;
};

// Followed by the name of the dynamic method in UTF-16, since nobody can ask for it afterwards.
struct CodeUnloaded {
  static constexpr RecordType kType = RecordType::code_unloaded;
  int64_t time_ns;
  uint64_t start;
  uint64_t size;
};

struct ModuleEvent {
  int64_t time_ns;
  uint64_t module;
};
struct ModuleLoaded : ModuleEvent {
  static constexpr RecordType kType = RecordType::module_loaded;
};
struct ModuleUnloaded : ModuleEvent {
  static constexpr RecordType kType = RecordType::module_unloaded;
};

struct Goodbye {
  static constexpr RecordType kType = RecordType::goodbye;
  enum class Reason : uint32_t {
    told_to,
    lease_ended,
    process_exits,
    // The process installed a handler over ours, and may call ours or put it back: the probe stays loaded.
    signal_replaced,
  };
  int64_t time_ns;
  Reason reason;
};

}  // namespace hotprobe::wire

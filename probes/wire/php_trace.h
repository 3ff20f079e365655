// The file that the PHP extension shares with hotprobe: a switch, counters, and a ring with one writer and
// one reader. The two are installed apart, so any change past `Header::version` needs a new kVersion. C++17,
// because the extension is built with whatever compiler the PHP image has.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <ctime>

namespace hotprobe::wire::php {

constexpr char kFileName[] = "hotprobe-php";
constexpr uint64_t kMagic = 0x6563617274706870;  // "phptrace"
constexpr uint32_t kVersion = 3;

constexpr size_t kHeaderBytes = 4096;
constexpr size_t kMaxRecordBytes = 4096;

// The records are one stream, and each kChunkBytes of it lie in a chunk of the file. The writer takes the
// first chunk that has been read, so the ring needs only as much memory as the reader is behind. A record is
// never split: one that starts near the end of a chunk runs on into the spare page behind it.
constexpr size_t kChunkBytes = 256 << 10;
constexpr size_t kMaxChunks = 512;
constexpr size_t kFewestChunks = 36;  // for a process with a limit on its files or its address space

constexpr size_t chunk_offset(size_t chunk) {
  return kHeaderBytes + chunk * (kChunkBytes + kMaxRecordBytes);
}

// The part of the stream that may be unread: its first and its last chunk can be nearly empty.
constexpr size_t capacity_of(size_t chunks) {
  return (chunks - 2) * kChunkBytes;
}

// A command that hotprobe starts has the name of an abstract socket in this variable. The extension connects
// to it while PHP starts and after a fork, and goes on when hotprobe, having set the switch, hangs up.
constexpr char kGateVariable[] = "HOTPROBE_TRACE_GATE";
constexpr int kGateWaitMs = 10'000;
constexpr int kForkWaitMs = 2'000;

constexpr int64_t kLeaseNs = 2'000'000'000;
constexpr uint32_t kMaxDepth = 1000;
constexpr uint32_t kMaxArguments = 12;
constexpr uint32_t kMaxValueBytes = 120;  // of one string
constexpr uint32_t kMaxNameBytes = 1000;
constexpr uint32_t kMaxAskedBytes = 4080;
constexpr uint32_t kFunctionSlots = 4096;
constexpr uint32_t kFileSlots = 1024;

enum class Method : uint32_t {
  execute_hooks = 1,
  observer,
  // The reasons to refuse.
  jit_without_observer,
  threads_without_observer,
  loaded_late,
};

struct Settings {
  uint32_t with_values;
  uint32_t max_depth;
  char filter[2048];  // see php_filter.h
};

struct Header {
  uint64_t magic;
  uint32_t version;
  Method method;
  // As the process sees itself. It is 0 until the first request, and so for good in a pool's master. A child
  // holds its parent's file until it first runs PHP code; it then starts its own with a copy of the switch.
  uint32_t writer_pid;
  uint64_t parent_inode;  // of the file whose switch was copied while it was on; else 0

  // Stored by the reader, which holds an exclusive flock() on the file.
  alignas(64) uint64_t session;  // the switch: 0 is off
  int64_t lease_end_ns;          // CLOCK_REALTIME, the one clock that no namespace shifts
  uint32_t doorbell;             // a futex
  Settings settings;
  alignas(64) uint64_t read_position;
  uint64_t room_bytes;  // how much may be unread before calls are dropped

  // Stored by the extension.
  alignas(64) uint64_t write_position;
  uint64_t dropped_calls;  // the ring was full
  uint64_t deep_stacks;    // times that calls went unseen below kMaxDepth
  uint64_t lost_secrets;   // requests whose values were hidden, because the ring had no room for a secret
  uint64_t forks;          // children that have copied the switch while it was on; they count themselves
  uint16_t chunks[kMaxChunks];  // by position / kChunkBytes % kMaxChunks

  // In a thread-safe build each thread has a file, and counts itself as a fork. Else it is 0.
  uint32_t writer_thread;
  uint64_t heard_session;  // the interpreter has acted on this switch, or will at its next safe point
};
static_assert(sizeof(Header) <= kHeaderBytes);

enum class Type : uint8_t {
  request_begin = 1,
  request_end,
  function,
  file,
  enter,
  exit,
  gap,
  parameters,
  // A Record, then the name of a parameter or key as a text, and its value, which may be a secret. The detail
  // is a Secrecy.
  named_value,
  // A Record, then a text of up to kMaxAskedBytes: the statement or URL of the enter that follows.
  asked,
};

struct Record {
  uint16_t bytes;  // of all of it; a multiple of 8
  Type type;
  uint8_t detail;
};

// In what follows, a text is a uint16_t length and that many bytes, and times are CLOCK_MONOTONIC.

// Starts every stretch of tracing, and ends any call that is still open. Then three texts: method, path,
// script.
struct RequestBegin {
  Record record;  // detail: 1 if the request was already running
  uint32_t unused;
  uint64_t session;
  int64_t time_ns;
  int64_t real_time_ns;
};

struct RequestEnd {
  Record record;  // detail: 1 if only the tracing ends
  uint32_t status;
  int64_t time_ns;
};

// Gives a slot its meaning until it is given another. Then, for a function, three texts: class, name, file.
// For a file, one. For the parameters of a function, which follow it if values are wanted, the names of the
// first kMaxArguments.
struct Definition {
  Record record;
  uint32_t slot;
};

constexpr uint16_t kNoFile = UINT16_MAX;

// Then the values of the arguments. Its exit is never dropped.
struct Enter {
  Record record;  // detail: 1 if a generator or fiber goes on
  uint16_t function;
  uint16_t caller_file;
  uint32_t caller_line;
  uint16_t depth;
  uint16_t value_bytes;
  int64_t time_ns;
};

enum class Outcome : uint8_t { returned, threw, yielded, suspended, exited, unseen };

// Then the result, if it is known; for an exception, its class and its message.
struct Exit {
  Record record;  // detail: an Outcome
  uint32_t value_bytes;
  int64_t time_ns;
  int64_t self_ns;
};

// Calls were dropped here.
struct Gap {
  Record record;
  uint32_t unused;
  uint64_t dropped_calls;  // the header's count
};

// A value is a tag and what its comment says. A string is a uint32_t full length, and at most kMaxValueBytes.
enum class Tag : uint8_t {
  omitted,  // the parameter takes its default
  null,
  no,
  yes,
  integer,    // int64_t
  real,       // double
  string,     // string
  array,      // uint32_t count
  object,     // string class, uint32_t id
  enum_case,  // string class, string case
  resource,   // uint32_t id
  hidden,
  more,   // uint32_t count of further arguments
  label,  // string, shown without quotes: the class of an exception
};

template <typename T>
T load(const T& shared) {
  return __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
}

template <typename T>
void store(T& shared, T value) {
  __atomic_store_n(&shared, value, __ATOMIC_RELEASE);
}

inline int64_t now_ns(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
}

// 0 if the switch is off or has expired. A lease that ends too far ahead means that the clock was set back.
inline uint64_t live_session(const Header& header) {
  const uint64_t session = load(header.session);
  if (session == 0) return 0;
  const int64_t end_ns = load(header.lease_end_ns);
  const int64_t time_ns = now_ns(CLOCK_REALTIME);
  return end_ns > time_ns && end_ns <= time_ns + 2 * kLeaseNs ? session : 0;
}

inline void ring_doorbell(Header& header) {
  __atomic_fetch_add(&header.doorbell, 1, __ATOMIC_SEQ_CST);
  syscall(SYS_futex, &header.doorbell, FUTEX_WAKE, INT32_MAX, nullptr, nullptr, 0);
}

}  // namespace hotprobe::wire::php

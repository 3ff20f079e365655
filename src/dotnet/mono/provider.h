// MonoVM's own provider, by names instead of numbers. The numbers are those of dotnet/runtime's
// ClrEtwAll.man.
#pragma once

#include <span>
#include <string_view>

#include "base/result.h"
#include "dotnet/events/wanted.h"

namespace hotprobe::dotnet::mono {

constexpr std::string_view kProfilerProvider = "Microsoft-DotNETRuntimeMonoProfiler";

namespace keyword {
constexpr uint64_t kGc = 0x1;
constexpr uint64_t kHandles = 0x2;
constexpr uint64_t kLoader = 0x8;
constexpr uint64_t kJit = 0x10;
constexpr uint64_t kContention = 0x4000;
constexpr uint64_t kExceptions = 0x8000;
constexpr uint64_t kThreads = 0x10000;
constexpr uint64_t kHeapDump = 0x100000;
constexpr uint64_t kAllocations = 0x200000;
constexpr uint64_t kMoves = 0x400000;
constexpr uint64_t kCollectNow = 0x800000;
constexpr uint64_t kFinalization = 0x1000000;
constexpr uint64_t kResize = 0x2000000;
constexpr uint64_t kRoots = 0x4000000;
constexpr uint64_t kDumpClassNames = 0x8000000;
constexpr uint64_t kMethodTracing = 0x20000000;
constexpr uint64_t kTypeLoading = 0x8000000000;
constexpr uint64_t kMonitors = 0x10000000000;
constexpr uint64_t kInstrumentation = 0x40000000000;
}  // namespace keyword

// Those that mean something to a recording; decode.h has them all.
enum class EventId : uint32_t {
  jit_begin = 8,
  jit_failed = 9,
  jit_done = 10,
  class_loading = 14,
  class_loaded = 16,
  vtable_loaded = 19,
  module_loaded = 22,
  assembly_loading = 25,
  assembly_loaded = 26,
  enter = 29,
  leave = 30,
  tail_call = 31,
  exception_leave = 32,
  begin_invoke = 34,
  end_invoke = 35,
  exception_throw = 36,
  exception_clause = 37,
  gc_phase = 38,
  allocation = 39,
  heap_dump_start = 51,
  monitor_contention = 54,
  monitor_failed = 55,
  monitor_acquired = 56,
  thread_stopped = 59,
  thread_name = 61,
  jit_done_verbose = 62,
  vtable_name = 63,
};

// What `collect --profile` offers; docs/mobile.md describes them. Both providers are asked at the verbose
// level, which has the names.
struct Profile {
  std::string_view name;
  uint64_t keywords = 0;          // of kProfilerProvider
  uint64_t runtime_keywords = 0;  // of the runtime provider; 0 leaves it out
};

std::span<const Profile> profiles();
// Null if there is none of that name.
const Profile* find_profile(std::string_view name);

// Reads names joined by '+', such as "gc+alloc".
Result<uint64_t> parse_keywords(std::string_view names);

// What ordinary runs of MonoVM tell only through this provider: collections, allocations and load times.
uint64_t keywords_for(const events::Wanted& wanted);

}  // namespace hotprobe::dotnet::mono

// The records that the kernel writes to a perf ring, as perf_event_open(2) lays them out.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hotprobe::perf {

// The parser expects events that were opened with this, and with sample_id_all.
constexpr uint64_t kSampleType = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD |
                                 PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

// With a period in it, each page fault would give a sample.
constexpr uint64_t kFaultSampleType = (kSampleType & ~uint64_t{PERF_SAMPLE_PERIOD}) | PERF_SAMPLE_ADDR;

struct Record {
  enum class Kind : uint8_t { sample, thread_start, thread_end, rename, exec, lost, throttled, other };

  Kind kind = Kind::other;
  uint32_t pid = 0;
  uint32_t tid = 0;
  int64_t time_ns = 0;  // CLOCK_MONOTONIC

  // Of a sample.
  uint64_t event_id = 0;
  int64_t period_ns = 0;
  uint64_t address = 0;                // of a page fault
  std::vector<uint64_t> kernel_stack;  // leaf first; empty if the thread was in user code
  std::vector<uint64_t> registers;     // in the order of the mask's bits; empty if it has no user state left
  std::string user_stack;              // from the stack pointer up

  std::string name;         // of a rename
  uint32_t parent_tid = 0;  // of a thread start
  uint64_t lost = 0;
};

// 0 unless it is a sample. This is far cheaper than parsing it.
uint32_t pid_of_sample(std::string_view bytes);

// `bytes` is one record with its header. None if it is malformed.
std::optional<Record> parse_record(std::string_view bytes, size_t register_count,
                                   uint64_t sample_type = kSampleType);

}  // namespace hotprobe::perf

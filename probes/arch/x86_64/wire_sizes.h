// The parts of the probe's records that depend on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hotprobe::wire {

// DWARF's numbers.
constexpr size_t kFp = 6;
constexpr size_t kSp = 7;
constexpr size_t kIp = 16;
constexpr size_t kRegisterCount = 17;

// Enough code for an epilogue, and for a PAUSE just before the interrupted instruction.
constexpr size_t kSampleCodeBytes = 32;
constexpr uint64_t kBytesBeforeIp = 2;

constexpr size_t kPrologueBytes = 48;
constexpr size_t kCallBytes = 24;
constexpr size_t kWordsAboveRecord = 6;

}  // namespace hotprobe::wire

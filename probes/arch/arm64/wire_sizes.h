// The parts of the probe's records that depend on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hotprobe::wire {

// DWARF's numbers.
constexpr size_t kFp = 29;
constexpr size_t kSp = 31;
constexpr size_t kIp = 32;
constexpr size_t kRegisterCount = 33;

// Enough code for an epilogue, and the instruction before the interrupted one.
constexpr size_t kSampleCodeBytes = 56;
constexpr uint64_t kBytesBeforeIp = 4;

constexpr size_t kPrologueBytes = 96;
constexpr size_t kCallBytes = 32;
// Every caller has a frame record here, so nothing above one is needed.
constexpr size_t kWordsAboveRecord = 1;

}  // namespace hotprobe::wire

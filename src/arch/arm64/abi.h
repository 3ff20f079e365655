// The numbers that arm64 Linux fixes.
#pragma once

#include <linux/audit.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace hotprobe::arch {

// DWARF's numbers: x0 to x30, sp, pc.
constexpr unsigned kFpRegister = 29;
constexpr unsigned kSpRegister = 31;
constexpr unsigned kIpRegister = 32;
constexpr unsigned kRegisterCount = 33;

// In call frame information.
constexpr unsigned kReturnAddressRegister = 30;
constexpr int64_t kDataAlignment = -8;

// A call leaves its return address in x30.
constexpr uint64_t kBytesPushedByCall = 0;
constexpr uint64_t kMaxStubStackBytes = 0;

// How much code the decoders need: of a prologue, before an interrupted instruction, and before a return
// address.
constexpr size_t kMaxPrologueBytes = 96;
constexpr size_t kBytesBeforeIp = 4;
constexpr size_t kLockCallBytes = 32;

// Kernels have pages of 4, 16 or 64 KiB.
constexpr uint64_t kSmallestPageBytes = 4096;
constexpr uint64_t kEndOfUserSpace = uint64_t{1} << 52;

constexpr uint32_t kAuditArch = AUDIT_ARCH_AARCH64;
constexpr const char* kCpuName = "arm64";
// Of glibc and of musl.
constexpr std::array<const char*, 2> kLoaders{"ld-linux-aarch64.so.1", "ld-musl-aarch64.so.1"};

// Where glibc and musl keep the kernel's thread id in their `struct pthread`.
constexpr std::array<size_t, 2> kThreadIdOffsets{0xd0, 0x20};

// musl's begins with its own address. glibc's does not, but says where a robust mutex has its lock word.
bool is_thread_descriptor(uint64_t address, const auto& word_at) {
  return word_at(address) == address || static_cast<int64_t>(word_at(address + 0xe8)) == -32;
}

// An entry of a PE file's table of functions.
struct RuntimeFunction {
  uint32_t start;
  uint32_t unwind_info;  // an address in the image, or else the information itself

  // `read` gives the 32 bits at an address in the image.
  uint32_t end(const auto& read) const {
    const bool is_packed = unwind_info % 4 != 0;
    return start + 4 * (is_packed ? unwind_info >> 2 & 0x7FF : read(unwind_info) & 0x3FFFF);
  }
};

}  // namespace hotprobe::arch

// The numbers that x86-64 Linux fixes.
#pragma once

#include <linux/audit.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace hotprobe::arch {

// DWARF's numbers: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip.
constexpr unsigned kFpRegister = 6;
constexpr unsigned kSpRegister = 7;
constexpr unsigned kIpRegister = 16;
constexpr unsigned kRegisterCount = 17;

// In call frame information.
constexpr unsigned kReturnAddressRegister = kIpRegister;
constexpr int64_t kDataAlignment = -8;

constexpr uint64_t kBytesPushedByCall = 8;
// CoreCLR's dispatch stubs push up to two registers.
constexpr uint64_t kMaxStubStackBytes = 16;

// How much code the decoders need: of a prologue, before an interrupted instruction, and before a return
// address.
constexpr size_t kMaxPrologueBytes = 64;
constexpr size_t kBytesBeforeIp = 1;
constexpr size_t kLockCallBytes = 24;

constexpr uint64_t kSmallestPageBytes = 4096;
constexpr uint64_t kEndOfUserSpace = uint64_t{1} << 56;

constexpr uint32_t kAuditArch = AUDIT_ARCH_X86_64;
constexpr const char* kCpuName = "x86-64";
// Of glibc and of musl.
constexpr std::array<const char*, 2> kLoaders{"ld-linux-x86-64.so.2", "ld-musl-x86_64.so.1"};

// Where glibc and musl keep the kernel's thread id in their `struct pthread`.
constexpr std::array<size_t, 2> kThreadIdOffsets{0x2d0, 0x30};

// It begins with its own address.
bool is_thread_descriptor(uint64_t address, const auto& word_at) {
  return word_at(address) == address;
}

// An entry of a PE file's table of functions.
struct RuntimeFunction {
  uint32_t start;
  uint32_t past_last;
  uint32_t unwind_info;

  uint32_t end(const auto& /*read*/) const { return past_last; }
};

}  // namespace hotprobe::arch

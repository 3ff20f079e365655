// What was copied from a thread at the moment of a sample, on x86-64.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace hotprobe::unwind {

// Numbered as in DWARF: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip.
class Registers {
 public:
  static constexpr unsigned kFp = 6;
  static constexpr unsigned kSp = 7;
  static constexpr unsigned kIp = 16;
  static constexpr unsigned kCount = 17;

  std::optional<uint64_t> get(uint64_t number) const {
    if (number >= kCount || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }
  void set(unsigned number, std::optional<uint64_t> value) {
    values_[number] = value.value_or(0);
    known_ = (known_ & ~(1U << number)) | (value ? 1U << number : 0);
  }
  uint64_t fp() const { return values_[kFp]; }
  uint64_t sp() const { return values_[kSp]; }
  uint64_t ip() const { return values_[kIp]; }

 private:
  std::array<uint64_t, kCount> values_{};
  uint32_t known_ = 0;
};

// Pieces of the target's memory. It holds views: the bytes must outlive it.
class Memory {
 public:
  // Pieces come in ascending order of address; one that does not is left out.
  void add(uint64_t address, std::string_view bytes);
  std::optional<uint64_t> word(uint64_t address) const;
  // From `address` to the end of its piece.
  std::string_view from(uint64_t address) const;

 private:
  struct Piece {
    uint64_t address;
    std::string_view bytes;
  };
  std::vector<Piece> pieces_;
};

struct Snapshot {
  int64_t time_ns = 0;
  // A blocked thread tells only sp and ip. With no ip, the walk begins at the first frame above sp, and fp is
  // a guess at that.
  Registers registers;
  bool in_call = false;  // ip is a return address
  Memory stack;
  Memory code;  // a few bytes around the instruction pointer, if the engine has them
};

}  // namespace hotprobe::unwind

// What was copied from a thread at the moment of a sample.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "host_arch/abi.h"

namespace hotprobe::arch {

// Numbered as in DWARF.
class Registers {
 public:
  static constexpr unsigned kFp = kFpRegister;
  static constexpr unsigned kSp = kSpRegister;
  static constexpr unsigned kIp = kIpRegister;
  static constexpr unsigned kCount = kRegisterCount;

  std::optional<uint64_t> get(uint64_t number) const {
    if (number >= kCount || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }
  void set(unsigned number, std::optional<uint64_t> value) {
    values_[number] = value.value_or(0);
    known_ = (known_ & ~(uint64_t{1} << number)) | uint64_t{value.has_value()} << number;
  }
  // sp() gives it, but get() does not.
  void set_least_sp(uint64_t value) {
    set(kSp, std::nullopt);
    values_[kSp] = value;
  }
  uint64_t fp() const { return values_[kFp]; }
  uint64_t sp() const { return values_[kSp]; }
  uint64_t ip() const { return values_[kIp]; }

 private:
  std::array<uint64_t, kCount> values_{};
  uint64_t known_ = 0;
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

}  // namespace hotprobe::arch

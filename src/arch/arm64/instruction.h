// The few A64 instructions that prologues, epilogues and stubs are made of.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace hotprobe::arch {

constexpr unsigned kFpNumber = 29, kLinkNumber = 30, kSpNumber = 31;
constexpr size_t kInstructionBytes = 4;

class Instruction {
 public:
  // Past the end of `code` there is a permanently undefined one.
  Instruction(std::string_view code, size_t offset) {
    if (offset < code.size() && code.size() - offset >= sizeof bits_)
      std::memcpy(&bits_, code.data() + offset, sizeof bits_);
  }

  bool is(uint32_t pattern, uint32_t mask = UINT32_MAX) const { return (bits_ & mask) == pattern; }
  uint32_t field(unsigned lowest, unsigned width) const { return bits_ >> lowest & ((1U << width) - 1); }
  int64_t signed_field(unsigned lowest, unsigned width) const {
    return static_cast<int32_t>(bits_ << (32 - lowest - width)) >> (32 - width);
  }
  unsigned destination() const { return field(0, 5); }
  unsigned source() const { return field(5, 5); }
  unsigned second_source() const { return field(16, 5); }

  bool is_undefined() const { return bits_ == 0; }
  // Among them nop, bti, and those that sign and authenticate x30.
  bool is_hint() const { return is(0xD503201F, 0xFFFFF01F); }
  bool is_return() const { return is(0xD65F0000, 0xFFFFF000); }
  bool is_call() const { return is(0x94000000, 0xFC000000) || is(0xD63F0000, 0xFFFFFC1F); }
  bool is_direct_jump() const { return is(0x14000000, 0xFC000000); }
  bool is_indirect_jump() const { return is(0xD61F0000, 0xFFFFFC1F); }
  bool is_jump() const { return is_direct_jump() || is_indirect_jump(); }

  // Of b, b.cond, cbz, cbnz, tbz and tbnz.
  std::optional<int64_t> branch_distance() const {
    if (is_direct_jump()) return 4 * signed_field(0, 26);
    if (is(0x54000000, 0xFF000000) || is(0x34000000, 0x7E000000)) return 4 * signed_field(5, 19);
    if (is(0x36000000, 0x7E000000)) return 4 * signed_field(5, 14);
    return std::nullopt;
  }

  // Of a 64-bit add or sub with a constant.
  std::optional<int64_t> added_constant() const {
    if (!is(0x91000000, 0xBF800000)) return std::nullopt;
    const int64_t value = int64_t{field(10, 12)} << 12 * field(22, 1);
    return field(30, 1) != 0 ? -value : value;
  }

  // A load or store of one or two registers at sp.
  struct StackAccess {
    bool is_load = false;
    bool has_link = false;  // x30 is among them
    int64_t sp_change = 0;
  };
  std::optional<StackAccess> stack_access() const {
    const bool is_pair = is(0x28000000, 0x3A000000);
    if ((!is_pair && !is(0x38000000, 0x3A000000)) || source() != kSpNumber) return std::nullopt;
    const bool is_vector = field(26, 1) != 0;
    StackAccess access{
        .is_load = field(22, 1) != 0,
        .has_link = !is_vector && (destination() == kLinkNumber || (is_pair && field(10, 5) == kLinkNumber))};
    if (is_pair && field(23, 1) != 0)
      access.sp_change = signed_field(15, 7) * (4 << (is_vector ? field(30, 2) : field(31, 1)));
    if (!is_pair && is(0x00000400, 0x01200400)) access.sp_change = signed_field(12, 9);
    return access;
  }

 private:
  uint32_t bits_ = 0;
};

}  // namespace hotprobe::arch

// DWARF call frame instructions: how to find a caller's registers from those of the function that it called.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "arch/snapshot.h"

namespace hotprobe::unwind {

using arch::Memory;
using arch::Registers;

struct FrameProgram {
  uint64_t start = 0;
  uint64_t code_alignment = 1;
  int64_t data_alignment = arch::kDataAlignment;
  bool signal_frame = false;
  std::string_view common_instructions;
  std::string_view instructions;
};

struct RegisterRule {
  enum class Kind : uint8_t {
    undefined,
    saved_at_offset,
    is_offset,
    in_register,
    saved_at_expression,
    is_expression
  };
  uint8_t number = 0;
  Kind kind = Kind::undefined;
  uint64_t operand = 0;
  std::string_view expression;
};

// The frame's base (DWARF's CFA) is the caller's stack pointer. A register without a rule is unchanged.
struct FrameRule {
  uint64_t base_register = Registers::kSp;
  uint64_t base_offset = 0;
  std::string_view base_expression;
  std::vector<RegisterRule> registers;
  bool signal_frame = false;  // the caller was interrupted: its address is not a return address

  static FrameRule of_signal_frame(uint64_t registers_offset);
  bool is_outermost() const;
  std::optional<Registers> caller_of(const Registers& callee, const Memory& stack) const;
};

// The rule in force at `address`.
std::optional<FrameRule> run_frame_program(const FrameProgram& program, uint64_t address);

}  // namespace hotprobe::unwind

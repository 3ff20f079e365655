// From PHP 8.4, one instruction of the caller runs a common built-in such as str_replace, with no frame.
#pragma once

#include "php/functions.h"

namespace hotprobe::php {

// A frame that stands at such an instruction.
class FramelessCall {
 public:
  // `copy` is the start of the frame as it was when `opline` was read from it, and may be empty.
  FramelessCall(Snapshot& snapshot, const Layout& layout, uint64_t frame, std::string_view copy,
                uint64_t opline, const Function::Op& op)
      : snapshot_(snapshot), layout_(layout), frame_(frame), copy_(copy), opline_(opline), op_(op) {}

  // False while PHP warns of an undefined argument, and once it has begun to free them.
  bool has_arguments();
  // The innermost frame keeps the last instruction that it saved, also while it runs later ones.
  bool awaits_result();

 private:
  uint32_t argument_count() const { return op_.code - layout_.frameless_call; }
  Function::Operand third_operand();
  std::string_view value_at(uint32_t slot);
  std::optional<uint32_t> array_size(std::string_view value);

  Snapshot& snapshot_;
  const Layout& layout_;
  uint64_t frame_;
  std::string_view copy_;
  uint64_t opline_;
  Function::Op op_;
};

// The address of zend_flf_functions in the loaded `program`; 0 if it has none.
uint64_t find_frameless_table(const Layout& layout, const target::Process& process,
                              std::span<const target::Mapping> maps, std::string_view program);

// There is one opcode for each number of arguments.
inline bool is_frameless_call(const Layout& layout, uint8_t opcode) {
  return layout.frameless_call != 0 && opcode - layout.frameless_call <= 3;
}

}  // namespace hotprobe::php

#include "php/frameless.h"

#include <algorithm>

#include "target/elf.h"

namespace hotprobe::php {
namespace {

std::optional<Type> whole_value_type(std::string_view value) {
  return value.empty() ? std::nullopt : std::optional(Type(value[kValueType]));
}

}  // namespace

uint64_t find_frameless_table(const Layout& layout, const target::Process& process,
                              std::span<const target::Mapping> maps, std::string_view program) {
  const auto start = std::ranges::find_if(
      maps, [&](const target::Mapping& mapping) { return mapping.offset == 0 && mapping.path == program; });
  if (layout.frameless_call == 0 || start == maps.end()) return 0;
  auto file = process.open_mapped_file(*start);
  if (!file) return 0;
  const auto elf = target::ElfFile::from_file(std::move(*file));
  if (!elf) return 0;
  const target::SymbolTable table = elf->symbols(SHT_DYNSYM);
  for (const target::ElfSymbol& symbol : table.symbols) {
    if (table.name_of(symbol) == "zend_flf_functions")
      return start->start + symbol.address - elf->address_of_offset(0).value_or(0);
  }
  return 0;
}

bool FramelessCall::has_arguments() {
  for (uint32_t i = 0; i < argument_count(); ++i) {
    const Function::Operand operand = i < op_.operands.size() ? op_.operands[i] : third_operand();
    if (operand.is_in_frame() && whole_value_type(value_at(operand.slot)) == Type::undefined) return false;
  }
  return true;
}

// PHP sets the result to null before the call, and the built-in sets it as its last act. But str_replace and
// preg_replace, when their subject is an array, begin with an empty one and fill it.
bool FramelessCall::awaits_result() {
  const std::string_view result = value_at(op_.result);
  if (whole_value_type(result) == Type::null) return true;
  if (whole_value_type(result) != Type::array || argument_count() != 3) return false;
  const Function::Operand subject = third_operand();
  const auto done = array_size(result);
  const auto all = subject.is_in_frame() ? array_size(value_at(subject.slot)) : std::nullopt;
  return done && all && *done < *all;
}

// It is the first of the next instruction.
Function::Operand FramelessCall::third_operand() {
  const std::string_view next = snapshot_.bytes(opline_ + layout_.op_size, layout_.op_size);
  return next.empty() ? Function::Operand() : parse_op(layout_, next).operands[0];
}

std::string_view FramelessCall::value_at(uint32_t slot) {
  return uint64_t{slot} + kValueSize <= copy_.size() ? copy_.substr(slot, kValueSize)
                                                     : snapshot_.bytes(frame_ + slot, kValueSize);
}

std::optional<uint32_t> FramelessCall::array_size(std::string_view value) {
  if (whole_value_type(value) == Type::reference)
    value = snapshot_.bytes(field(value, 0) + kReferenceValue, kValueSize);
  if (whole_value_type(value) != Type::array) return std::nullopt;
  const std::string_view count = snapshot_.bytes(field(value, 0) + layout_.array_count, sizeof(uint32_t));
  return count.empty() ? std::nullopt : std::optional(field<uint32_t>(count, 0));
}

}  // namespace hotprobe::php

#include "arch/instructions.h"

#include "base/bytes.h"

namespace hotprobe::arch {

// PAUSE is slow, so nearly all interrupts of such a loop come at it or right after it.
bool is_at_spin_hint(const Snapshot& snapshot) {
  constexpr std::string_view kPause = "\xF3\x90";
  const uint64_t ip = snapshot.registers.ip();
  return snapshot.code.from(ip).starts_with(kPause) ||
         snapshot.code.from(ip - kPause.size()).starts_with(kPause);
}

// Matches `lea rsi, [rbp + n]`, perhaps `mov rdi, ...`, and `call`.
bool ends_with_lock_call(std::string_view code) {
  const auto take = [&code](std::string_view opcode, size_t operand_bytes) {
    const size_t size = opcode.size() + operand_bytes;
    if (code.size() < size || !code.substr(code.size() - size).starts_with(opcode)) return false;
    code.remove_suffix(size);
    return true;
  };
  const auto take_address_of_local = [&] { return take("\x48\x8D\x75", 1) || take("\x48\x8D\xB5", 4); };
  if (!take("\xE8", 4) && !take("\xFF\x15", 4)) return false;
  if (take_address_of_local()) return true;
  const bool loads_object =
      take("\x48\x8B\x7D", 1) || take("\x48\x8B\xBD", 4) || take("\x48\x8B", 1) || take("\x49\x8B", 1);
  return loads_object && take_address_of_local();
}

// Matches `lea REG, [rip + N]`.
std::vector<uint64_t> loaded_addresses(std::string_view code, uint64_t address) {
  std::vector<uint64_t> addresses;
  for (size_t at = 0; (at = code.find("\x48\x8D", at)) != std::string_view::npos; ++at) {
    ByteReader operands(code.substr(at + 2));
    const bool relative_to_ip = (operands.read<uint8_t>() & 0xC7) == 0x05;
    const uint64_t loaded = address + at + 7 + operands.read<int32_t>();
    if (relative_to_ip && operands.ok()) addresses.push_back(loaded);
  }
  return addresses;
}

// Matches `jmp` and `jcc` with 32 bits, up to the padding after the function.
std::vector<uint64_t> jump_targets(std::string_view code, uint64_t address) {
  code = code.substr(0, code.find("\xCC\xCC"));
  std::vector<uint64_t> targets;
  for (size_t at = 0; at + 5 <= code.size(); ++at) {
    const bool is_conditional = at > 0 && code[at - 1] == '\x0F' && (code[at] & 0xF0) == 0x80;
    if (code[at] == '\xE9' || is_conditional)
      targets.push_back(address + at + 5 + ByteReader(code.substr(at + 1)).read<int32_t>());
  }
  return targets;
}

std::optional<Jump> leading_jump(std::string_view code, uint64_t address) {
  const bool is_indirect = code.starts_with("\xFF\x25");
  const size_t operand = is_indirect ? 2 : 1;
  if ((!is_indirect && !code.starts_with('\xE9')) || code.size() < operand + 4) return std::nullopt;
  return Jump{address + operand + 4 + ByteReader(code.substr(operand)).read<int32_t>(), is_indirect};
}

// glibc describes it, and under musl the frame pointer leads past it.
std::optional<uint64_t> registers_of_signal_frame(std::string_view /*code*/) {
  return std::nullopt;
}

}  // namespace hotprobe::arch

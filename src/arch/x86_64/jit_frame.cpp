#include "arch/jit_frame.h"

#include "base/bytes.h"

namespace hotprobe::arch {
namespace {

using namespace std::string_view_literals;
using Shape = Prologue::Shape;

constexpr uint8_t kPush = 0x50;
constexpr uint8_t kPop = 0x58;
constexpr uint8_t kRbp = 5;
constexpr uint64_t kLargestFrame = 32 << 10;

bool take(std::string_view& code, std::string_view instruction, size_t operand_bytes = 0) {
  if (!code.starts_with(instruction) || code.size() < instruction.size() + operand_bytes) return false;
  code.remove_prefix(instruction.size() + operand_bytes);
  return true;
}

// Removes a push or pop and returns its register, numbered as in the instruction set.
std::optional<uint8_t> take_stack_operation(std::string_view& code, uint8_t opcode) {
  const size_t prefix = code.starts_with('\x41') ? 1 : 0;
  if (code.size() <= prefix || (static_cast<uint8_t>(code[prefix]) & 0xF8) != opcode) return std::nullopt;
  const uint8_t number = (code[prefix] & 7) + 8 * prefix;
  code.remove_prefix(prefix + 1);
  return number;
}

// sub rsp, N
std::optional<uint32_t> take_reservation(std::string_view& code) {
  const std::string_view before = code;
  if (take(code, "\x48\x83\xEC", 1)) return static_cast<uint8_t>(before[3]);
  if (take(code, "\x48\x81\xEC", 4)) return ByteReader(before.substr(3)).read<uint32_t>();
  return std::nullopt;
}

// mov rbp, rsp or lea rbp, [rsp + N]
bool take_frame_setup(std::string_view& code) {
  return take(code, "\x48\x8B\xEC") || take(code, "\x48\x89\xE5") || take(code, "\x48\x8D\x2C\x24") ||
         take(code, "\x48\x8D\x6C\x24", 1) || take(code, "\x48\x8D\xAC\x24", 4);
}

// vzeroupper, or the five-byte nop that leaves room for a patch
bool take_filler(std::string_view& code) {
  return take(code, "\xC5\xF8\x77") || take(code, "\x0F\x1F\x44\x00\x00"sv);
}

Registers make_caller(uint64_t ip, uint64_t sp, std::optional<uint64_t> fp) {
  Registers caller;
  caller.set(Registers::kIp, ip);
  caller.set(Registers::kSp, sp);
  caller.set(Registers::kFp, fp);
  return caller;
}

std::optional<Registers> step_by_frame_at(uint64_t frame, const Memory& stack) {
  const auto saved_fp = stack.word(frame);
  const auto return_address = stack.word(frame + 8);
  if (!saved_fp || !return_address) return std::nullopt;
  return make_caller(*return_address, frame + 16, saved_fp);
}

// Pops that end in a return, or in the jump of a tail call.
std::optional<Registers> step_out_of_epilogue(Registers registers, const Snapshot& snapshot) {
  std::string_view code = snapshot.code.from(registers.ip());
  const std::string_view before = snapshot.code.from(registers.ip() - 1);
  bool frame_popped = !before.empty() && static_cast<uint8_t>(before[0]) == kPop + kRbp;
  uint64_t stack_bytes = 0;
  take_filler(code);
  for (; const auto number = take_stack_operation(code, kPop); stack_bytes += 8) {
    frame_popped = *number == kRbp;
    if (frame_popped) registers.set(Registers::kFp, snapshot.stack.word(registers.sp() + stack_bytes));
  }
  const bool jumps =
      code.starts_with('\xE9') || code.starts_with("\xFF\x25") || code.starts_with("\x48\xFF\xE0");
  if (!code.starts_with('\xC3') && !(jumps && frame_popped)) return std::nullopt;
  return step_by_stack_pointer(registers, snapshot.stack, stack_bytes);
}

// The replacement copies the saved frame pointer into a frame record of its own, next to a made-up return
// address. The true record is the next one up that holds the same frame pointer.
std::optional<Registers> step_out_of_replacement(const Registers& registers, const Memory& stack) {
  const auto saved_fp = stack.word(registers.fp());
  if (!saved_fp) return std::nullopt;
  for (uint64_t distance = 16; distance < kLargestFrame; distance += 16) {
    const uint64_t frame = registers.fp() + distance;
    const auto word = stack.word(frame);
    if (!word || frame >= *saved_fp) break;
    if (word == saved_fp) return step_by_frame_at(frame, stack);
  }
  return step_by_frame_pointer(registers, stack);
}

}  // namespace

uint64_t without_signature(uint64_t return_address) {
  return return_address;
}

uint64_t Prologue::frame_bytes() const {
  return stack_bytes_at(UINT8_MAX) - sizeof(uint64_t);
}

Prologue decode_prologue(std::string_view first_bytes) {
  if (first_bytes.empty()) return {};
  first_bytes = first_bytes.substr(0, kMaxPrologueBytes);
  Prologue prologue{.shape = Shape::frameless};
  std::string_view code = first_bytes;
  const auto offset = [&] { return static_cast<uint8_t>(first_bytes.size() - code.size()); };
  uint32_t stack_bytes = 0;
  for (size_t steps = 0; steps < prologue.growth.size();) {
    if (take_filler(code)) continue;
    if (take(code, "\x48\x8B\x45\x00\x50"sv))
      return {.shape = Shape::replacement};  // mov rax, [rbp]; push rax
    if (const auto pushed = take_stack_operation(code, kPush)) {
      if (*pushed == kRbp) prologue.shape = Shape::framed;
      stack_bytes += 8;
    } else if (const auto reserved = take_reservation(code)) {
      stack_bytes += *reserved;
    } else {
      while (take_filler(code)) continue;
      take_frame_setup(code);
      break;
    }
    prologue.growth[steps++] = {offset(), stack_bytes};
  }
  prologue.frame_ready_offset = offset();
  return prologue;
}

uint32_t bytes_below_frame_pointer(std::string_view first_bytes) {
  take(first_bytes, "\xF3\x0F\x1E\xFA");  // endbr64
  if (take_stack_operation(first_bytes, kPush) != kRbp || !take_frame_setup(first_bytes)) return 0;
  uint32_t bytes = 0;
  while (take_stack_operation(first_bytes, kPush)) bytes += 8;
  return bytes + take_reservation(first_bytes).value_or(0);
}

std::optional<uint64_t> frame_of_native_call(uint64_t sp, const Memory& stack) {
  for (uint64_t slot = sp; slot - sp < kLargestFrame && stack.word(slot); slot += 8) {
    if (stack.word(slot) != sp || stack.word(slot + 8) == 0) continue;
    if (const auto fp = stack.word(slot + 16); fp > slot && stack.word(*fp)) return fp;
  }
  return std::nullopt;
}

std::optional<Registers> step_out_of_method(const Prologue& prologue, uint64_t offset, bool interrupted,
                                            const Registers& registers, const Snapshot& snapshot) {
  if (interrupted) {
    if (auto caller = step_out_of_epilogue(registers, snapshot)) return caller;
  }
  if (prologue.shape == Shape::replacement) return step_out_of_replacement(registers, snapshot.stack);
  if (prologue.shape == Shape::frameless || offset < prologue.frame_ready_offset) {
    return step_by_stack_pointer(registers, snapshot.stack, prologue.stack_bytes_at(offset));
  }
  return step_by_frame_pointer(registers, snapshot.stack);
}

std::optional<Registers> step_by_frame_pointer(const Registers& registers, const Memory& stack) {
  if (registers.fp() < registers.sp() || registers.fp() % 8 != 0) return std::nullopt;
  return step_by_frame_at(registers.fp(), stack);
}

std::optional<Registers> step_by_stack_pointer(const Registers& registers, const Memory& stack,
                                               uint64_t stack_bytes) {
  const uint64_t slot = registers.sp() + stack_bytes;
  const auto return_address = stack.word(slot);
  if (!return_address) return std::nullopt;
  return make_caller(*return_address, slot + 8, registers.get(Registers::kFp));
}

bool moves_up(const Registers& callee, const Registers& caller) {
  return caller.sp() > callee.sp();
}

}  // namespace hotprobe::arch

#include "arch/jit_frame.h"

#include <sys/auxv.h>

#include <bit>

#include "host_arch/instruction.h"

namespace hotprobe::arch {
namespace {

using Shape = Prologue::Shape;

constexpr uint32_t kRecordBytes = 16;
constexpr int64_t kLargestStackStep = 1 << 30;

// Follows the stack pointer through straight code. A large step is first put into a register.
class StackSteps {
 public:
  int64_t change_by(const Instruction& instruction) {
    if (const auto access = instruction.stack_access()) return access->sp_change;
    const bool sets_sp = instruction.destination() == kSpNumber && instruction.source() == kSpNumber;
    if (const auto added = instruction.added_constant()) return sets_sp ? *added : 0;
    if (sets_sp && instruction.is(0x8B206000, 0xBFE0FC00)) {  // add or sub of a register
      const int64_t step = constants_[instruction.second_source()] % kLargestStackStep;
      return instruction.field(30, 1) != 0 ? -step : step;
    }
    const unsigned shift = 16 * instruction.field(21, 1);
    int64_t& constant = constants_[instruction.destination()];
    if (instruction.is(0x52800000, 0x7FC00000))
      constant = int64_t{instruction.field(5, 16)} << shift;  // movz
    if (instruction.is(0x72800000, 0x7FC00000))
      constant |= int64_t{instruction.field(5, 16)} << shift;  // movk
    return 0;
  }

 private:
  std::array<int64_t, 32> constants_{};
};

bool touches_stack_page(const Instruction& instruction) {
  return instruction.is(0xB8606BFF, 0xFFE0FFFF);  // ldr wzr, [sp, REGISTER]
}

std::optional<Registers> step_by_frame_record(const Registers& registers, const Memory& stack,
                                              uint64_t bytes_above) {
  if (registers.fp() < registers.sp() || registers.fp() % 8 != 0) return std::nullopt;
  const auto saved_fp = stack.word(registers.fp());
  const auto return_address = stack.word(registers.fp() + 8);
  if (!saved_fp || !return_address) return std::nullopt;
  Registers caller;
  caller.set(Registers::kIp, without_signature(*return_address));
  caller.set(Registers::kFp, saved_fp);
  // A method may have grown its frame, or stand on that of its first version.
  caller.set_least_sp(registers.fp() + bytes_above);
  return caller;
}

// Once x29 and x30 are loaded back, only other registers and sp follow, and then a return or a tail call.
std::optional<Registers> step_out_of_epilogue(const Registers& registers, const Snapshot& snapshot) {
  const std::string_view code = snapshot.code.from(registers.ip());
  const Instruction previous(snapshot.code.from(registers.ip() - kInstructionBytes), 0);
  StackSteps steps;
  const bool has_loaded_link =
      previous.stack_access().value_or(Instruction::StackAccess()).has_link && previous.field(22, 1) != 0;
  const bool has_begun = has_loaded_link || steps.change_by(previous) > 0 ||
                         previous.is(0xD50323BF, 0xFFFFFFBF);  // autiasp or autibsp
  uint64_t freed = 0;
  for (size_t at = 0;; at += kInstructionBytes) {
    const Instruction next(code, at);
    if (next.is_return() || (next.is_jump() && (has_begun || freed > 0))) break;
    const auto access = next.stack_access();
    const int64_t change = steps.change_by(next);
    const bool is_constant = next.is(0x52800000, 0x5F800000);
    if (access ? !access->is_load || access->has_link : change <= 0 && !next.is_hint() && !is_constant) {
      if (has_loaded_link) break;
      return std::nullopt;
    }
    freed += change;
  }
  return step_by_stack_pointer(registers, snapshot.stack, freed);
}

}  // namespace

uint64_t without_signature(uint64_t return_address) {
  // The signature takes the bits that addresses leave free, and the first stack lies at the highest
  // addresses.
  static const uint64_t kAddressBits = std::bit_ceil(getauxval(AT_RANDOM)) - 1;
  return return_address & kAddressBits;
}

uint64_t Prologue::frame_bytes() const {
  return stack_bytes_at(UINT8_MAX) - bytes_above_frame_pointer;
}

// Compilers mix other instructions into a prologue. It ends at the first branch, or with the frame.
Prologue decode_prologue(std::string_view first_bytes) {
  if (first_bytes.size() < kInstructionBytes) return {};
  first_bytes = first_bytes.substr(0, kMaxPrologueBytes);
  Prologue prologue{.shape = Shape::frameless};
  StackSteps steps;
  size_t growths = 0;
  uint32_t stack_bytes = 0;
  bool has_frame_pointer = false;
  bool probes_stack = false;
  for (size_t at = 0; at + kInstructionBytes <= first_bytes.size(); at += kInstructionBytes) {
    const Instruction next(first_bytes, at);
    const auto end = static_cast<uint8_t>(at + kInstructionBytes);
    probes_stack = probes_stack || touches_stack_page(next);
    const bool loops_over_stack = probes_stack && next.branch_distance().value_or(0) < 0;
    const int64_t change = steps.change_by(next);
    if (next.is_undefined() || next.is_return() || next.is_call() || next.is_indirect_jump() ||
        (next.branch_distance() && !loops_over_stack) || change > 0)
      break;
    if (change < 0 && growths < prologue.growth.size())
      prologue.growth[growths++] = {end, stack_bytes -= change};
    if (has_frame_pointer) continue;
    if (const auto access = next.stack_access(); access && !access->is_load && access->has_link) {
      // A funclet goes no further: it works with the frame pointer of its method.
      prologue.shape = Shape::framed;
      prologue.frame_ready_offset = end;
    }
    const auto added = next.added_constant();
    if (added && next.destination() == kFpNumber && next.source() == kSpNumber && *added >= 0 &&
        *added + kRecordBytes <= stack_bytes) {
      has_frame_pointer = true;
      prologue.frame_ready_offset = end;
      prologue.bytes_above_frame_pointer = stack_bytes - *added;
    }
  }
  if (!has_frame_pointer) prologue.bytes_above_frame_pointer = std::min(stack_bytes, kRecordBytes);
  return prologue;
}

uint32_t bytes_below_frame_pointer(std::string_view first_bytes) {
  const Prologue prologue = decode_prologue(first_bytes);
  const bool sets_frame_pointer =
      Instruction(first_bytes, prologue.frame_ready_offset - kInstructionBytes).added_constant().has_value();
  return prologue.shape == Shape::framed && sets_frame_pointer ? prologue.frame_bytes() : 0;
}

// A callee that keeps no frame record leaves no sign of where its caller's stack pointer was.
std::optional<uint64_t> frame_of_native_call(uint64_t /*sp*/, const Memory& /*stack*/) {
  return std::nullopt;
}

std::optional<Registers> step_out_of_method(const Prologue& prologue, uint64_t offset, bool interrupted,
                                            const Registers& registers, const Snapshot& snapshot) {
  if (interrupted) {
    if (prologue.shape == Shape::frameless || offset < prologue.frame_ready_offset)
      return step_by_stack_pointer(registers, snapshot.stack, prologue.stack_bytes_at(offset));
    if (auto caller = step_out_of_epilogue(registers, snapshot)) return caller;
  }
  return step_by_frame_record(registers, snapshot.stack,
                              std::max(prologue.bytes_above_frame_pointer, kRecordBytes));
}

std::optional<Registers> step_by_frame_pointer(const Registers& registers, const Memory& stack) {
  return step_by_frame_record(registers, stack, kRecordBytes);
}

std::optional<Registers> step_by_stack_pointer(const Registers& registers, const Memory& /*stack*/,
                                               uint64_t stack_bytes) {
  const auto link = registers.get(kReturnAddressRegister);
  if (!link) return std::nullopt;
  Registers caller;
  caller.set(Registers::kIp, without_signature(*link));
  caller.set(Registers::kFp, registers.get(Registers::kFp));
  caller.set_least_sp(registers.sp() + stack_bytes);
  return caller;
}

// A leaf may use no stack at all.
bool moves_up(const Registers& callee, const Registers& caller) {
  return caller.sp() > callee.sp() || (caller.sp() == callee.sp() && caller.ip() != callee.ip());
}

}  // namespace hotprobe::arch

#include "unwind/frame_rule.h"

#include <algorithm>

#include "arch/jit_frame.h"
#include "base/bytes.h"
#include "unwind/expression.h"

namespace hotprobe::unwind {
namespace {

using RuleKind = RegisterRule::Kind;
constexpr size_t kMaxProgramBytes = 64 << 10;
constexpr size_t kMaxRememberedStates = 16;

// DW_CFA_*. The first three carry their operand in the low six bits.
enum Opcode : uint8_t {
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xC0,
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0A,
  kRestoreState = 0x0B,
  kBase = 0x0C,
  kBaseRegister = 0x0D,
  kBaseOffset = 0x0E,
  kBaseExpression = 0x0F,
  kExpression = 0x10,
  kOffsetSigned = 0x11,
  kBaseSigned = 0x12,
  kBaseOffsetSigned = 0x13,
  kValueOffset = 0x14,
  kValueOffsetSigned = 0x15,
  kValueExpression = 0x16,
  kToggleSignature = 0x2D,
  kArgumentsSize = 0x2E,
};

class Interpreter {
 public:
  Interpreter(const FrameProgram& program, uint64_t address) : program_(program), address_(address) {}

  std::optional<FrameRule> run() {
    rule_.signal_frame = program_.signal_frame;
    if (!run(program_.common_instructions)) return std::nullopt;
    initial_ = rule_;
    if (!run(program_.instructions)) return std::nullopt;
    return std::move(rule_);
  }

 private:
  bool run(std::string_view instructions) {
    if (instructions.size() > kMaxProgramBytes) return false;
    ByteReader reader(instructions);
    for (location_ = program_.start; !reader.at_end() && location_ <= address_;) step(reader);
    return reader.ok();
  }

  uint64_t scaled(uint64_t factor) const { return factor * static_cast<uint64_t>(program_.data_alignment); }
  void advance(uint64_t units) { location_ += units * program_.code_alignment; }
  void forget(uint64_t number) {
    std::erase_if(rule_.registers, [&](const RegisterRule& rule) { return rule.number == number; });
  }

  void set(uint64_t number, RuleKind kind, uint64_t operand, std::string_view expression = {}) {
    forget(number);
    if (number < Registers::kCount) {
      rule_.registers.push_back({static_cast<uint8_t>(number), kind, operand, expression});
    }
  }

  void restore(uint64_t number) {
    forget(number);
    const auto first = std::ranges::find(initial_.registers, number, &RegisterRule::number);
    if (first != initial_.registers.end()) rule_.registers.push_back(*first);
  }

  void step(ByteReader& reader) {
    const auto byte = reader.read<uint8_t>();
    const uint8_t packed = byte & 0x3F;
    switch (byte < kAdvance ? byte : byte & 0xC0) {
      case kNop:
      case kToggleSignature:  // every return address is stripped
        return;
      case kAdvance:
        return advance(packed);
      case kAdvance1:
        return advance(reader.read<uint8_t>());
      case kAdvance2:
        return advance(reader.read<uint16_t>());
      case kAdvance4:
        return advance(reader.read<uint32_t>());
      case kOffset:
        return set(packed, RuleKind::saved_at_offset, scaled(reader.uleb128()));
      case kRestore:
        return restore(packed);
      case kRememberState:
        if (remembered_.size() == kMaxRememberedStates) return reader.invalidate();
        return remembered_.push_back(rule_);
      case kRestoreState:
        if (remembered_.empty()) return reader.invalidate();
        rule_ = std::move(remembered_.back());
        return remembered_.pop_back();
      case kBaseOffset:
        rule_.base_offset = reader.uleb128();
        return;
      case kBaseOffsetSigned:
        rule_.base_offset = scaled(reader.sleb128());
        return;
      case kBaseExpression:
        rule_.base_expression = reader.bytes(reader.uleb128());
        return;
      default:
        return step_with_register(byte, reader.uleb128(), reader);
    }
  }

  void step_with_register(uint8_t opcode, uint64_t number, ByteReader& reader) {
    switch (opcode) {
      case kBase:
      case kBaseSigned:
        rule_.base_offset = opcode == kBase ? reader.uleb128() : scaled(reader.sleb128());
        [[fallthrough]];
      case kBaseRegister:
        rule_.base_register = number;
        rule_.base_expression = {};
        return;
      case kOffsetExtended:
        return set(number, RuleKind::saved_at_offset, scaled(reader.uleb128()));
      case kOffsetSigned:
        return set(number, RuleKind::saved_at_offset, scaled(reader.sleb128()));
      case kValueOffset:
        return set(number, RuleKind::is_offset, scaled(reader.uleb128()));
      case kValueOffsetSigned:
        return set(number, RuleKind::is_offset, scaled(reader.sleb128()));
      case kRegister:
        return set(number, RuleKind::in_register, reader.uleb128());
      case kExpression:
        return set(number, RuleKind::saved_at_expression, 0, reader.bytes(reader.uleb128()));
      case kValueExpression:
        return set(number, RuleKind::is_expression, 0, reader.bytes(reader.uleb128()));
      case kUndefined:
        return set(number, RuleKind::undefined, 0);
      case kSameValue:
        return forget(number);
      case kRestoreExtended:
        return restore(number);
      case kArgumentsSize:
        return;
      default:
        return reader.invalidate();
    }
  }

  const FrameProgram& program_;
  uint64_t address_;
  uint64_t location_ = 0;
  FrameRule rule_;
  FrameRule initial_;
  std::vector<FrameRule> remembered_;
};

std::optional<uint64_t> recover(const RegisterRule& rule, uint64_t base, const Registers& callee,
                                const Memory& stack) {
  switch (rule.kind) {
    case RuleKind::saved_at_offset:
      // An epilogue has popped it already; compilers leave the rule as it was.
      if (base + rule.operand < callee.sp()) return callee.get(rule.number);
      return stack.word(base + rule.operand);
    case RuleKind::is_offset:
      return base + rule.operand;
    case RuleKind::in_register:
      return callee.get(rule.operand);
    case RuleKind::saved_at_expression: {
      const auto address = evaluate(rule.expression, base, callee, stack);
      return address ? stack.word(*address) : std::nullopt;
    }
    case RuleKind::is_expression:
      return evaluate(rule.expression, base, callee, stack);
    case RuleKind::undefined:
      break;
  }
  return std::nullopt;
}

}  // namespace

bool FrameRule::is_outermost() const {
  const auto found = std::ranges::find(registers, arch::kReturnAddressRegister, &RegisterRule::number);
  return found != registers.end() && found->kind == RuleKind::undefined;
}

std::optional<Registers> FrameRule::caller_of(const Registers& callee, const Memory& stack) const {
  auto base =
      base_expression.empty() ? callee.get(base_register) : evaluate(base_expression, 0, callee, stack);
  if (base && base_expression.empty()) *base += base_offset;
  if (!callee.get(Registers::kSp) && base_register == Registers::kSp) {
    // Where sp is only a guess, the frame pointer still points at the place in which the rule has it saved.
    const auto saved = std::ranges::find(registers, Registers::kFp, &RegisterRule::number);
    const bool has_record = saved != registers.end() && saved->kind == RuleKind::saved_at_offset &&
                            callee.fp() - saved->operand >= callee.sp() + base_offset;
    base = has_record ? callee.fp() - saved->operand : callee.sp() + base_offset;
  }
  if (!base) return std::nullopt;

  Registers caller = callee;
  caller.set(Registers::kIp, std::nullopt);
  caller.set(Registers::kSp, base);
  for (const RegisterRule& rule : registers) caller.set(rule.number, recover(rule, *base, callee, stack));
  if (caller.get(Registers::kIp)) return caller;
  const auto link = caller.get(arch::kReturnAddressRegister);
  if (!link) return std::nullopt;
  caller.set(arch::kReturnAddressRegister, std::nullopt);
  caller.set(Registers::kIp, arch::without_signature(*link));
  return caller;
}

FrameRule FrameRule::of_signal_frame(uint64_t registers_offset) {
  FrameRule rule{.signal_frame = true};
  for (uint8_t number = 0; number < Registers::kCount; ++number)
    rule.registers.push_back(
        {number, RuleKind::saved_at_offset, registers_offset + sizeof(uint64_t) * number});
  return rule;
}

std::optional<FrameRule> run_frame_program(const FrameProgram& program, uint64_t address) {
  return Interpreter(program, address).run();
}

}  // namespace hotprobe::unwind

#include "unwind/expression.h"

#include "base/bytes.h"

namespace hotprobe::unwind {
namespace {

// DW_OP_*
enum Operation : uint8_t {
  kDereference = 0x06,
  kUnsigned1 = 0x08,
  kSigned1 = 0x09,
  kSigned4 = 0x0D,
  kDrop = 0x13,
  kAnd = 0x1A,
  kMinus = 0x1C,
  kMultiply = 0x1E,
  kPlus = 0x22,
  kPlusConstant = 0x23,
  kShiftLeft = 0x24,
  kAtLeast = 0x2A,
  kLiteral0 = 0x30,
  kRegister0 = 0x70,
};
constexpr size_t kMaxExpressionBytes = 64;

std::optional<uint64_t> combine(uint8_t operation, uint64_t left, uint64_t right) {
  switch (operation) {
    case kAnd:
      return left & right;
    case kMinus:
      return left - right;
    case kMultiply:
      return left * right;
    case kPlus:
      return left + right;
    case kShiftLeft:
      return left << (right & 63);
    case kAtLeast:
      return static_cast<int64_t>(left) >= static_cast<int64_t>(right) ? 1 : 0;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<uint64_t> evaluate(std::string_view expression, uint64_t first_value,
                                 const arch::Registers& registers, const arch::Memory& stack) {
  if (expression.size() > kMaxExpressionBytes) return std::nullopt;
  std::vector<uint64_t> values{first_value};
  ByteReader reader(expression);
  const auto pop = [&] {
    if (values.empty()) {
      reader.invalidate();
      return uint64_t{0};
    }
    const uint64_t top = values.back();
    values.pop_back();
    return top;
  };
  while (!reader.at_end()) {
    const auto operation = reader.read<uint8_t>();
    std::optional<uint64_t> result;
    if (operation >= kLiteral0 && operation < kLiteral0 + 32) {
      result = operation - kLiteral0;
    } else if (operation >= kRegister0 && operation < kRegister0 + 32) {
      result = registers.get(operation - kRegister0);
      if (result) *result += reader.sleb128();
    } else if (operation == kUnsigned1) {
      result = reader.read<uint8_t>();
    } else if (operation == kSigned1) {
      result = reader.read<int8_t>();
    } else if (operation == kSigned4) {
      result = reader.read<int32_t>();
    } else if (operation == kDereference) {
      result = stack.word(pop());
    } else if (operation == kPlusConstant) {
      result = pop();
      *result += reader.uleb128();
    } else if (operation == kDrop) {
      pop();
      continue;
    } else {
      const uint64_t right = pop();
      result = combine(operation, pop(), right);
    }
    if (!result) return std::nullopt;
    values.push_back(*result);
  }
  const uint64_t result = pop();
  return reader.ok() ? std::optional(result) : std::nullopt;
}

}  // namespace hotprobe::unwind

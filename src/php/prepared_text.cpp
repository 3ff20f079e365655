#include "php/prepared_text.h"

#include <deque>
#include <ranges>

#include "wire/php_prepared.h"

namespace hotprobe::php {
namespace {

using wire::php::Instruction;

struct CallingFrame {
  Snapshot& snapshot;
  const Layout& layout;
  const Call& call;
  uint64_t statement;
  std::string_view name;
  size_t limit;
  const Instruction* ops;
  size_t count;
  size_t current;
  mutable std::deque<std::string> texts;

  std::string_view text(size_t index, uint8_t kind, uint32_t at) const {
    if (kind != wire::php::opcode::kConstant && kind != wire::php::opcode::kVariable) return "";
    const uint64_t constant =
        call.function->identity.ops + index * sizeof(Instruction) + static_cast<int32_t>(at);
    return texts.emplace_back(
        Value(snapshot, layout, kind == wire::php::opcode::kConstant ? constant : call.frame + at)
            .text(limit));
  }

  bool holds(uint32_t at) const {
    const auto parameters = static_cast<uint32_t>(
        snapshot.word(call.function->address + layout.function_parameter_count).value_or(0));
    const Value value(snapshot, layout, call.frame + at);
    return at >= layout.frame_size + uint64_t{parameters} * kValueSize && value.type() == Type::object &&
           value.content() == statement;
  }
};

}  // namespace

std::string prepared_text(const Stack& stack, std::string_view name, Snapshot& snapshot, const Layout& layout,
                          size_t limit) {
  const Call& leaf = stack.calls.back();
  const Value statement = leaf.function->class_name.empty() ? Value::argument_of(snapshot, layout, leaf, 0)
                                                            : Value::this_of(snapshot, layout, leaf);
  for (const Call& call : stack.calls | std::views::reverse | std::views::drop(1) |
                              std::views::take(wire::php::kMaxSearchedFrames)) {
    const Function::Identity& code = call.function->identity;
    if (call.frame == 0 || code.op_count > wire::php::kMaxSearchedInstructions) continue;
    const uint64_t current =
        (snapshot.word(call.frame + layout.frame_opline).value_or(0) - code.ops) / sizeof(Instruction);
    const std::string_view bytes = snapshot.bytes(code.ops, code.op_count * sizeof(Instruction));
    if (bytes.empty() || current >= code.op_count) continue;
    std::vector<Instruction> ops(code.op_count);
    std::memcpy(ops.data(), bytes.data(), bytes.size());
    const CallingFrame frame{snapshot,   layout,     call,   statement.content(), name, limit,
                             ops.data(), ops.size(), current};
    if (const std::string_view text = wire::php::PreparedSearch(frame).find(); !text.empty())
      return std::string(text);
  }
  return "";
}

}  // namespace hotprobe::php

// mysqlnd and libpq drop the text of a prepared statement. This finds it in the function that has prepared
// the statement and now runs it, for the extension and for the sampler.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "wire/php_queries.h"

namespace hotprobe::wire::php {

// A zend_op.
struct Instruction {
  uint64_t handler;
  uint32_t first, second, result, extended, line;
  uint8_t code, first_kind, second_kind, result_kind;
};

// These have had their numbers since PHP 7.3.
namespace opcode {
constexpr uint8_t kConstant = 1, kVariable = 8;  // kinds of operand
constexpr uint8_t kConcat = 8, kJump = 42, kInitMethodCall = 112, kFetchItem = 78;
constexpr bool among(uint8_t code, std::initializer_list<int> codes) {
  int found = 0;
  for (const int each : codes) found += each == code ? 1 : 0;
  return found > 0;
}
constexpr bool begins_call(uint8_t code) {
  return among(code, {59, 61, 68, 69, kInitMethodCall, 113, 118, 128});
}
constexpr bool sends(uint8_t code) {
  return among(code, {65, 66, 116, 117});
}
constexpr bool calls(uint8_t code) {
  return among(code, {60, 129, 130, 131});
}
// To its first operand, by value or reference. PHP 7.3 has the second pair of numbers.
constexpr bool assigns(uint8_t code) {
  return among(code, {22, 30, 38, 39});
}
constexpr bool branches(uint8_t code) {
  return among(code, {43, 44, 45, 46, 47, 77, 152, 169});
}
}  // namespace opcode

constexpr size_t kMaxSearchedInstructions = 4096;
constexpr int kMaxSearchedFrames = 4;

// `Frame` has:
//   ops, count, current     its function's instructions, and the index of the call that is under way
//   text(index, kind, at)   the string in that operand, or an empty one
//   holds(at)               whether that variable is the statement that runs, and no parameter
//   name                    of the statement, in pgsql
template <typename Frame>
class PreparedSearch {
 public:
  explicit PreparedSearch(const Frame& frame) : frame_(frame), ops_(frame.ops) {}

  // Empty unless it is certain.
  std::string_view find() const {
    // During an include or eval its variables have moved, and their slots point at what may have been freed.
    if (!opcode::calls(ops_[frame_.current].code)) return {};
    size_t site = 0, next_site = frame_.count, sites = 0;
    for (size_t at = 2; at + 1 < frame_.count; ++at) {
      if (!prepares_it(at)) continue;
      ++sites;
      if (at < frame_.current) site = at;
      if (at > frame_.current) next_site = std::min(next_site, at);
    }
    if (site == 0) return {};
    bool can_be_skipped = false;
    size_t last = frame_.current;  // of a loop around the call
    size_t last_skip = 0;
    for (size_t at = 0; at < frame_.count; ++at) {
      const size_t target = target_of(at);
      if (target <= site || target > frame_.current) continue;
      can_be_skipped = can_be_skipped || at < site || at > next_site;
      last = std::max(last, at);
      if (at < site) last_skip = at;
    }
    const Instruction& sent = ops_[site - 1];
    const bool is_constant = sent.first_kind == opcode::kConstant;
    if (can_be_skipped && (sites > 1 || !is_constant)) return {};
    for (size_t at = site; at <= last && !is_constant; ++at) {
      if (may_write(ops_[at], sent.first)) return {};
    }
    for (size_t at = 0; at <= last; ++at) {
      if ((at < last_skip || at > site + 1) && replaces_it(ops_[at])) return {};
    }
    // A method of the application's that is called prepare may take a name instead.
    const std::string_view text = frame_.text(site - 1, sent.first_kind, sent.first);
    return text.find_first_of(" \t\n") != std::string_view::npos ? text : "";
  }

 private:
  size_t target_of(size_t at) const {
    const Instruction& op = ops_[at];
    if (op.code != opcode::kJump && !opcode::branches(op.code)) return 0;
    return at + static_cast<int32_t>(op.code == opcode::kJump ? op.first : op.second) / int{sizeof op};
  }

  static bool may_write(const Instruction& op, uint32_t variable) {
    const auto is_it = [&](uint8_t kind, uint32_t at) { return kind == opcode::kVariable && at == variable; };
    return is_it(op.result_kind, op.result) ||
           (op.code == opcode::kFetchItem && is_it(op.second_kind, op.second)) ||
           (is_it(op.first_kind, op.first) && !opcode::sends(op.code) && op.code != opcode::kConcat);
  }

  // Whether the statement that runs can have come from here.
  bool replaces_it(const Instruction& op) const {
    return (op.first_kind != opcode::kConstant && holds(op.result_kind, op.result)) ||
           (op.code == opcode::kFetchItem && holds(op.second_kind, op.second)) ||
           (opcode::assigns(op.code) && op.second_kind != opcode::kConstant &&
            holds(op.first_kind, op.first));
  }

  std::optional<size_t> beginning_of(size_t call) const {
    for (size_t at = call, open = 0; at-- > 0;) {
      if (opcode::calls(ops_[at].code)) ++open;
      if (opcode::begins_call(ops_[at].code) && open-- == 0) return at;
    }
    return std::nullopt;
  }

  bool holds(uint8_t kind, uint32_t at) const { return kind == opcode::kVariable && frame_.holds(at); }

  bool prepares_it(size_t call) const {
    if (!opcode::calls(ops_[call].code) || !opcode::sends(ops_[call - 1].code)) return false;
    const std::optional<size_t> beginning = beginning_of(call);
    if (!beginning || ops_[*beginning].second_kind != opcode::kConstant) return false;
    const Instruction &begin = ops_[*beginning], &before = ops_[call - 2], &op = ops_[call],
                      &after = ops_[call + 1];
    std::string_view callee = frame_.text(*beginning, opcode::kConstant, begin.second);
    callee.remove_prefix(callee.rfind('\\') + 1);
    const bool has_two = opcode::sends(before.code);
    if (!frame_.name.empty())
      return callee == "pg_prepare" && has_two &&
             frame_.text(call - 2, before.first_kind, before.first) == frame_.name;
    if (callee == "mysqli_stmt_prepare") return has_two && holds(before.first_kind, before.first);
    const bool is_method = begin.code == opcode::kInitMethodCall;
    if (is_method ? callee != "prepare" || begin.extended != 1 : callee != "mysqli_prepare") return false;
    const bool is_assigned = after.second_kind == op.result_kind && after.second == op.result;
    const bool is_copied = after.first_kind == op.result_kind && after.first == op.result;
    const bool is_chained =
        after.code == opcode::kInitMethodCall && is_copied && beginning_of(frame_.current) == call + 1;
    return is_chained || holds(op.result_kind, op.result) ||
           (is_copied && holds(after.result_kind, after.result)) ||
           (is_assigned && holds(after.first_kind, after.first)) ||
           (is_method && holds(begin.first_kind, begin.first));
  }

  const Frame& frame_;
  const Instruction* ops_;
};

}  // namespace hotprobe::wire::php

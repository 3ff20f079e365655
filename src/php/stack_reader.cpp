#include "php/stack_reader.h"

#include <algorithm>
#include <ranges>

#include "php/frameless.h"

namespace hotprobe::php {
namespace {

using State = Stack::State;

constexpr int kAttempts = 5;
constexpr uint64_t kWindowBytes = 64 << 10;
constexpr uint64_t kRoomToGrow = 2 << 10;
constexpr uint64_t kBytesBelowFrame = 4 << 10;
constexpr uint64_t kBytesOfFrame = 2 << 10;
constexpr size_t kLongestLeafCopy = 16 << 10;
// PHP's allocator maps whole chunks of this size, so all that lies near a frame in its chunk can be read.
constexpr uint64_t kChunk = 2 << 20;

}  // namespace

std::optional<bool> StackReader::is_active(Memory& memory, const Interpreter& interpreter) const {
  const Range flag{interpreter.globals.executor + layout_.executor_active, 1};
  char active = 0;
  return memory.copy({&flag, 1}, &active) == 1 ? std::optional(active != 0) : std::nullopt;
}

const Stack& StackReader::read(Memory& memory, Interpreter& interpreter, int64_t now_ns) {
  best_partial_.state = State::unreadable;
  best_partial_.calls.clear();
  for (int attempts = 0; attempts < kAttempts; ++attempts) {
    stack_.state = attempt(memory, interpreter, now_ns);
    if (stack_.state != State::changing && stack_.state != State::unreadable) return stack_;
    if (stack_.state == State::changing) std::swap(stack_, best_partial_);
  }
  // To drop it would count against the phases that make many short calls. Its outer part held still.
  return best_partial_;
}

// The stack is copied right after the pointer to its top, on the guess that it is where it was. Returns that
// part of the executor.
std::string_view StackReader::begin_look(Memory& memory, const Interpreter& interpreter) {
  const Range executor{interpreter.globals.executor + layout_.executor_stack_top,
                       layout_.executor_active + 1 - layout_.executor_stack_top};
  snapshot_.begin(memory);
  ranges_.assign({executor, interpreter.stack_window});
  ranges_.insert(ranges_.end(), interpreter.request_ranges.begin(), interpreter.request_ranges.end());
  const Range mark{interpreter.mark_address, sizeof(uint64_t)};
  const Range figures = interpreter.heap ? interpreter.heap->figures() : Range();
  ranges_.insert(ranges_.end(), {mark, figures});
  snapshot_.fetch(ranges_);
  stack_.request_mark = snapshot_.has(mark) ? field(snapshot_.rest_from(mark), 0) : 0;
  stack_.memory = interpreter.heap ? interpreter.heap->usage_in(snapshot_.rest_from(figures)) : std::nullopt;
  return snapshot_.bytes(executor.address, executor.size);
}

Endpoint StackReader::endpoint_of(Interpreter& interpreter) {
  interpreter.request_ranges.clear();
  snapshot_.log_to(&interpreter.request_ranges);
  Endpoint endpoint = read_endpoint(snapshot_, layout_, interpreter.globals);
  snapshot_.log_to(nullptr);
  return endpoint;
}

// The next request reuses the addresses of this one, and can begin between any two reads. So unless one read
// gives everything, the endpoint is read before the stack and again after it.
State StackReader::attempt(Memory& memory, Interpreter& interpreter, int64_t now_ns) {
  stack_.calls.clear();
  stack_.endpoint = {};
  const auto top_frame = [&](std::string_view executor) {
    return executor.empty() ? 0 : field(executor, layout_.executor_frame - layout_.executor_stack_top);
  };
  std::string_view executor = begin_look(memory, interpreter);
  const uint64_t first_read = snapshot_.reads();
  Endpoint endpoint;
  if (serves_requests_ && top_frame(executor) != 0) {
    endpoint = endpoint_of(interpreter);
    if (snapshot_.reads() != first_read) {
      interpreter.stack_window = window_for(executor);
      executor = begin_look(memory, interpreter);
    }
  }
  if (executor.empty()) return State::unreadable;
  const uint64_t top = top_frame(executor);
  // Destructors and the writing of sessions still run after the flag is cleared.
  if (executor.back() == 0 && top == 0) return State::idle;

  interpreter.stack_window = window_for(executor);
  if (!snapshot_.has({top, layout_.frame_size})) snapshot_.fetch({&interpreter.stack_window, 1});
  State state = follow_chain(top);
  if (state == State::unreadable) return state;
  leaf_copy_.clear();
  if (layout_.frameless_call != 0 && !chain_.empty())
    leaf_copy_ =
        snapshot_.rest_from({chain_.front().address, layout_.frame_size}).substr(0, kLongestLeafCopy);
  const uint64_t read_of_request =
      fetch_functions(memory, interpreter, now_ns) ? snapshot_.reads() : first_read;
  const State resolved = resolve(interpreter.globals.executor, state == State::whole, now_ns);
  if (resolved != State::whole) state = state == State::whole ? resolved : State::unreadable;
  if (state == State::unreadable || !serves_requests_ || top == 0) return state;

  if (snapshot_.reads() != read_of_request) {
    snapshot_.begin(memory);
    snapshot_.fetch(interpreter.request_ranges);
  }
  if (snapshot_.reads() != first_read && endpoint_of(interpreter) != endpoint) return State::unreadable;
  stack_.endpoint = std::move(endpoint);
  return state;
}

// The used part of the current page of the VM stack.
Range StackReader::window_for(std::string_view executor) const {
  const auto member = [&](uint32_t offset) { return field(executor, offset - layout_.executor_stack_top); };
  const uint64_t page = member(layout_.executor_stack);
  const uint64_t end =
      std::min(member(layout_.executor_stack_top) + kRoomToGrow, member(layout_.executor_stack_end));
  if (end <= page) return {};
  const uint64_t size = std::min(end - page, kWindowBytes);
  return {end - size, size};
}

// Outside the window lie the frames of generators, of other fibers, and of earlier pages.
std::string_view StackReader::frame_bytes(uint64_t address) {
  if (address % sizeof(uint64_t) != 0) return {};
  if (!snapshot_.has({address, layout_.frame_size})) {
    const uint64_t below = std::min(kBytesBelowFrame, address % kChunk);
    const uint64_t own = std::min(kBytesOfFrame, kChunk - address % kChunk);
    const Range around{address - below, below + own};
    snapshot_.fetch({&around, 1});
  }
  return snapshot_.bytes(address, layout_.frame_size);
}

void StackReader::add_frame(uint64_t address, std::string_view bytes) {
  const uint64_t opline = field(bytes, layout_.frame_opline);
  const auto call_info = field<uint32_t>(bytes, layout_.frame_call_info);
  chain_.push_back({.address = address,
                    .function = field(bytes, layout_.frame_function),
                    .opline = opline,
                    .is_top = (call_info & layout_.call_top) != 0,
                    .is_blank = opline == 0 && call_info == 0 && field(bytes, layout_.frame_this) == 0 &&
                                field<uint32_t>(bytes, layout_.frame_argument_count) == 0});
}

State StackReader::follow_chain(uint64_t address) {
  chain_.clear();
  uint64_t landmark = 0;  // Brent's way to find a cycle
  for (size_t steps = 1; address != 0; ++steps) {
    if (chain_.size() >= kMaxDepth) return State::too_deep;
    const std::string_view bytes = frame_bytes(address);
    if (bytes.empty() || address == landmark || steps > 3 * kMaxDepth) return State::unreadable;
    if ((steps & (steps - 1)) == 0) landmark = address;
    if (field(bytes, layout_.frame_function) != 0) {
      add_frame(address, bytes);
    } else if (!add_delegating_generators(address, bytes)) {
      return State::unreadable;
    }
    address = field(bytes, layout_.frame_caller);
  }
  // Swoole puts a blank frame under each coroutine, whose first function is then called from C.
  if (chain_.size() > 1 && chain_.back().is_blank) chain_.pop_back();
  // A call that is only being prepared also has no caller.
  return chain_.empty() || chain_.back().is_top ? State::whole : State::unreadable;
}

// A frame without a function is a filler, or stands for the generators that wait in `yield from`.
bool StackReader::add_delegating_generators(uint64_t placeholder, std::string_view bytes) {
  uint64_t generator = field(bytes, layout_.frame_this);
  if (generator + layout_.generator_placeholder != placeholder) return true;
  const auto first = static_cast<ptrdiff_t>(chain_.size());
  while (chain_.size() < kMaxDepth) {
    const std::string_view object = snapshot_.bytes(generator, layout_.generator_placeholder);
    if (object.empty()) return false;
    generator = field(object, layout_.generator_delegate);
    if (generator == 0) break;  // this one runs, and is in the chain
    const uint64_t address = field(object, layout_.generator_frame);
    const std::string_view frame = snapshot_.bytes(address, layout_.frame_size);
    if (frame.empty()) return false;
    add_frame(address, frame);
    chain_.back().opline -= uint64_t{layout_.generator_ops_ahead} * layout_.op_size;
  }
  std::reverse(chain_.begin() + first, chain_.end());
  return true;
}

bool StackReader::can_call(uint8_t opcode, const Function& callee) const {
  if (callee.identity.name == 0 && !callee.is_internal()) return opcode == layout_.include_or_eval;
  if (opcode == layout_.do_fcall || opcode == layout_.do_fcall_by_name) return true;
  // With named arguments, the callee's frame is current while its defaults are worked out.
  if (opcode == layout_.default_arguments) return true;
  // A frameless built-in gets a frame after all if an extension observes it.
  if (callee.is_internal()) return opcode == layout_.do_icall || is_frameless_call(layout_, opcode);
  return opcode == layout_.do_ucall || opcode == layout_.hooked_fetch ||
         opcode == layout_.hooked_argument_fetch;
}

// What the names of the chain need, and after it the request once more. False if they need nothing.
bool StackReader::fetch_functions(Memory& memory, const Interpreter& interpreter, int64_t now_ns) {
  ranges_.clear();
  for (const RawFrame& frame : chain_) functions_.plan(frame.function, frame.opline, now_ns, ranges_);
  if (ranges_.empty()) return false;
  std::ranges::sort(ranges_, {}, &Range::address);
  ranges_.insert(ranges_.end(), interpreter.request_ranges.begin(), interpreter.request_ranges.end());
  if (serves_requests_) snapshot_.begin(memory);
  snapshot_.fetch(ranges_);
  return true;
}

// Names the chain from its root, as far as each frame can have been called by the one before.
State StackReader::resolve(uint64_t executor, bool has_root, int64_t now_ns) {
  std::optional<Function::Op> call_site;
  const RawFrame* caller = nullptr;
  bool caller_is_known = !has_root;
  for (const RawFrame& frame : std::views::reverse(chain_)) {
    const State failure = stack_.calls.empty() ? State::unreadable : State::changing;
    const bool recurses = !stack_.calls.empty() && stack_.calls.back().function->address == frame.function;
    std::shared_ptr<Function> function =
        recurses ? stack_.calls.back().function : functions_.find(snapshot_, frame.function, now_ns);
    if (!function) return failure;
    if (function->is_filler()) continue;
    // C code can call PHP in the middle of any instruction: a destructor, an autoloader, __get.
    if (!stack_.calls.empty()) {
      const bool possible =
          frame.is_top ? caller_is_known : call_site && can_call(call_site->code, *function);
      if (!possible) return failure;
      if (call_site && frame.is_top) add_call_without_frame(*caller, *call_site, function.get(), now_ns);
    }
    caller = &frame;
    call_site = function->is_internal() ? std::nullopt : functions_.op_at(snapshot_, *function, frame.opline);
    // While an exception is thrown, the instruction is one of the executor's own.
    caller_is_known = call_site || function->is_internal() || frame.opline - executor < layout_.executor_size;
    const uint32_t line = call_site ? call_site->line : line_of(*function, frame, executor);
    stack_.calls.push_back({std::move(function), line, frame.address, frame.is_top});
  }
  if (call_site && caller == &chain_.front()) add_call_without_frame(*caller, *call_site, nullptr, now_ns);
  return State::whole;
}

// For a frame that stands at none of its function's instructions.
uint32_t StackReader::line_of(Function& function, const RawFrame& frame, uint64_t executor) {
  if (!function.is_internal() && frame.opline - executor < layout_.executor_size) {
    // Right before its own instruction, the executor keeps the one that threw.
    const uint64_t thrower = snapshot_.word(frame.opline - sizeof(uint64_t)).value_or(0);
    if (const auto op = functions_.op_at(snapshot_, function, thrower)) return op->line;
  }
  // The innermost function keeps its place in a register, and may not have saved it yet.
  return function.identity.first_line;
}

// `callee` was called from C while the caller stood at `op`. Without one, the caller is the innermost frame.
void StackReader::add_call_without_frame(const RawFrame& caller, const Function::Op& op,
                                         const Function* callee, int64_t now_ns) {
  std::shared_ptr<Function> between;
  if (is_frameless_call(layout_, op.code)) {
    const std::string_view copy = callee == nullptr ? std::string_view(leaf_copy_) : "";
    FramelessCall call(snapshot_, layout_, caller.address, copy, caller.opline, op);
    if (callee == nullptr ? call.awaits_result() : call.has_arguments())
      between = functions_.frameless(snapshot_, op, now_ns);
  } else if (op.code == layout_.include_or_eval && callee != nullptr && !callee->name.empty()) {
    between = functions_.inclusion(op);
  }
  if (between && (callee == nullptr || callee->address != between->address))
    stack_.calls.push_back({std::move(between)});
}

}  // namespace hotprobe::php

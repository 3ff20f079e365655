#include "unwind/stack_walker.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::unwind {
namespace {

using profile::FrameKind;
using Kind = JitSite::Kind;

// Libraries come and go rarely, so the mappings are read again mostly when an address is not in them.
constexpr int64_t kRoutineRefreshNs = 30 * kSecond;
constexpr int64_t kRefreshOnMissNs = 100 * kMillisecond;
// Dispatch stubs push up to two registers.
constexpr uint64_t kMaxStubStackBytes = 16;
constexpr size_t kMaxMadeUpReturns = 10'000;

}  // namespace

StackWalker::StackWalker(const target::Process& process, profile::RecordingBuilder& builder,
                         JitCode& jit_code)
    : builder_(builder),
      jit_code_(jit_code),
      address_space_(process, builder),
      truncated_(builder.marker_frame(profile::kTruncatedName)) {}

std::optional<std::vector<FrameKey>> StackWalker::walk(const Snapshot& snapshot) {
  address_space_.refresh_if_older_than(kRoutineRefreshNs);
  pending_ = false;
  std::vector<FrameKey> frames;
  Registers registers = snapshot.registers;
  for (bool interrupted = true, hidden = false;;) {
    const Step next = hidden ? step_hidden(registers, snapshot) : step(registers, interrupted, snapshot);
    frames.push_back(next.frame);
    if (next.is_root) break;
    const bool moves_up = next.caller && (next.caller->sp() > registers.sp() || next.caller_interrupted);
    if (!moves_up || frames.size() == kMaxFrames || !is_code(next.caller->ip(), snapshot.time_ns)) {
      frames.push_back(truncated_);
      break;
    }
    registers = *next.caller;
    interrupted = next.caller_interrupted;
    hidden = next.caller_hidden;
  }
  if (pending_) return std::nullopt;
  std::ranges::reverse(frames);
  return frames;
}

std::optional<std::vector<FrameKey>> StackWalker::name(std::span<const uint64_t> addresses, int64_t time_ns,
                                                       bool truncated) {
  std::vector<FrameKey> frames;
  bool pending = false;
  for (const uint64_t address : addresses) {
    // A thread that was stopped at a method's first instruction has no return address as its leaf.
    JitSite site = frames.empty() ? jit_code_.find(address, time_ns) : JitSite{};
    if (site.kind != Kind::pending && (site.kind != Kind::method || site.method_start != address)) {
      site = jit_code_.find(address - 1, time_ns);
    }
    pending = pending || site.kind == Kind::pending;
    frames.push_back(site.kind == Kind::method ? site.frame
                     : pending                 ? truncated_
                                               : label(address, site.kind));
  }
  if (pending) return std::nullopt;
  if (truncated) frames.push_back(truncated_);
  std::ranges::reverse(frames);
  return frames;
}

StackWalker::Step StackWalker::step(const Registers& registers, bool interrupted, const Snapshot& snapshot) {
  // A return address can be the first byte of the next function, or of the next line.
  const uint64_t address = registers.ip() - (interrupted ? 0 : 1);
  if (const NativeSite* site = address_space_.native_site(address)) {
    return step_native(*site, registers, interrupted, snapshot);
  }
  const JitSite site = jit_code_.find(address, snapshot.time_ns);
  if (site.kind == Kind::pending) {
    pending_ = true;
    return {.caller = step_by_frame_pointer(registers, snapshot.stack)};
  }
  if (site.kind == Kind::method) return step_managed(site.frame, site, registers, interrupted, snapshot);
  if (address_space_.code_mapping(address) == nullptr && address_space_.read_at_ns() < snapshot.time_ns) {
    address_space_.refresh_if_older_than(kRefreshOnMissNs);
    if (const NativeSite* loaded = address_space_.native_site(address)) {
      return step_native(*loaded, registers, interrupted, snapshot);
    }
  }
  const FrameKey frame = label(address, site.kind);
  if (site.kind == Kind::not_a_method)
    return {.frame = frame, .caller = step_without_rules(registers, interrupted, snapshot)};
  return step_managed(frame, jit_code_.outline(address), registers, interrupted, snapshot);
}

StackWalker::Step StackWalker::step_managed(FrameKey frame, const JitSite& site, const Registers& registers,
                                            bool interrupted, const Snapshot& snapshot) {
  auto caller =
      step_out_of_method(site.prologue, registers.ip() - site.method_start, interrupted, registers, snapshot);
  if (!caller && site.prologue.shape == Prologue::Shape::frameless &&
      step_by_frame_pointer(registers, snapshot.stack)) {
    // Its return address lies in a part of a deep stack that was not copied.
    Registers unknown_caller = registers;
    unknown_caller.set(Registers::kSp, registers.sp() + sizeof(uint64_t));
    return {.frame = frame, .caller = unknown_caller, .caller_hidden = true};
  }
  if (!caller || !is_code(caller->ip(), snapshot.time_ns))
    caller = step_by_frame_pointer(registers, snapshot.stack);
  if (site.prologue.shape == Prologue::Shape::replacement && caller) {
    const auto nearest = step_by_frame_pointer(registers, snapshot.stack);
    if (nearest && nearest->sp() < caller->sp() && made_up_returns_.size() < kMaxMadeUpReturns)
      made_up_returns_.insert(nearest->ip());
  }
  // To suspend a thread, the runtime swaps one return address for the entry of a function of its own.
  const NativeSite* returns_to = caller ? address_space_.native_site(caller->ip()) : nullptr;
  return {.frame = frame,
          .caller = caller,
          .caller_hidden = returns_to != nullptr && returns_to->starts_function};
}

// Nothing tells which method this is. If it has no frame, the frame pointer leads past its caller too.
StackWalker::Step StackWalker::step_hidden(const Registers& registers, const Snapshot& snapshot) {
  auto caller = step_by_frame_pointer(registers, snapshot.stack);
  if (caller && made_up_returns_.contains(caller->ip()))
    caller = step_out_of_method({.shape = Prologue::Shape::replacement}, 0, false, registers, snapshot);
  return {.frame = builder_.marker_frame("[hidden callers]"), .caller = caller};
}

StackWalker::Step StackWalker::step_native(const NativeSite& site, const Registers& registers,
                                           bool interrupted, const Snapshot& snapshot) {
  Step next{.frame = site.frame};
  if (site.rule) {
    next.is_root = site.rule->is_outermost();
    next.caller = site.rule->caller_of(registers, snapshot.stack);
    next.caller_interrupted = site.rule->signal_frame;
    return next;
  }
  // musl has no .eh_frame. Where it has called other code and no frame lies above, it has started the thread.
  const bool may_be_root = site.in_libc && !interrupted;
  next.caller = step_without_rules(registers, interrupted, snapshot);
  next.is_root = may_be_root && (!next.caller || !is_code(next.caller->ip(), snapshot.time_ns));
  return next;
}

std::optional<Registers> StackWalker::step_without_rules(const Registers& registers, bool interrupted,
                                                         const Snapshot& snapshot) {
  for (uint64_t pushed = 0; interrupted && pushed <= kMaxStubStackBytes; pushed += 8) {
    auto caller = step_by_stack_pointer(registers, snapshot.stack, pushed);
    if (caller && address_space_.code_mapping(caller->ip()) != nullptr) return caller;
  }
  return step_by_frame_pointer(registers, snapshot.stack);
}

bool StackWalker::is_code(uint64_t address, int64_t time_ns) {
  if (address_space_.code_mapping(address) != nullptr) return true;
  // Code that was compiled or loaded since the mappings were read.
  if (address_space_.read_at_ns() > time_ns) return false;
  const Kind kind = jit_code_.find(address - 1, time_ns).kind;
  pending_ = pending_ || kind == Kind::pending;
  if (kind == Kind::method || kind == Kind::pending) return true;
  address_space_.refresh_if_older_than(kRefreshOnMissNs);
  return address_space_.code_mapping(address) != nullptr;
}

FrameKey StackWalker::label(uint64_t address, Kind kind) {
  const target::Mapping* mapping = address_space_.code_mapping(address);
  if (mapping == nullptr) return builder_.intern_frame({.function = "[unknown]"});
  const std::string file(base_name(mapping->path));
  const bool in_assembly = file.ends_with(".dll");
  const std::string assembly = in_assembly ? file.substr(0, file.size() - 4) : "";
  if (!in_assembly && file.contains(".so")) {
    return builder_.intern_frame({.function = "[" + file + "]", .module = file, .kind = FrameKind::stripped});
  }
  if (kind == Kind::not_a_method) {
    return builder_.intern_frame({.function = in_assembly ? "[ReadyToRun stub]" : "[runtime stub]",
                                  .module = assembly,
                                  .kind = FrameKind::stub});
  }
  return builder_.intern_frame(
      {.function = in_assembly ? "[" + file + "]" : "[JIT code]", .module = assembly});
}

}  // namespace hotprobe::unwind

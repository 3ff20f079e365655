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
constexpr size_t kMaxMadeUpReturns = 10'000;
constexpr uint64_t kMaxSearchBytes = 32 << 10;
constexpr uint64_t kMaxFramelessBytes = 256;
constexpr int kMaxGuesses = 16;
constexpr size_t kLongTrailFrames = 32;

}  // namespace

// Under musl any stale return into the C library passes for a root. So a long run of managed frames, which
// ends where the copy of the stack does, counts for more than a root alone.
int StackWalker::Trail::credibility() const {
  if (managed_ip != 0 && is_whole) return 3;
  if (managed_ip != 0 && frames.size() >= kLongTrailFrames) return 2;
  return is_whole ? 1 : 0;
}

StackWalker::StackWalker(const target::Process& process, profile::RecordingBuilder& builder,
                         JitCode& jit_code)
    : builder_(builder),
      jit_code_(jit_code),
      address_space_(process, builder, jit_code),
      truncated_(builder.marker_frame(profile::kTruncatedName)) {}

std::optional<Walk> StackWalker::walk(const Snapshot& snapshot) {
  address_space_.refresh_if_older_than(kRoutineRefreshNs);
  pending_ = false;
  guesses_left_ = kMaxGuesses;
  Trail trail;
  if (snapshot.registers.get(Registers::kIp)) {
    follow(trail, snapshot.registers, !snapshot.in_call, snapshot);
    if (doubts_frame_pointer(trail, snapshot)) search_from_leaf(trail, snapshot);
  } else {
    if (const auto caller = step_by_frame_pointer(snapshot.registers, snapshot.stack);
        caller && is_code(caller->ip(), snapshot.time_ns))
      follow(trail, *caller, false, snapshot);
    if (!trail.is_whole && trail.frames.size() < kMaxFrames) search(trail = {}, snapshot.registers, snapshot);
  }
  if (pending_) return std::nullopt;
  if (!trail.is_whole) trail.frames.push_back(truncated_);
  trail.places.resize(trail.frames.size());
  std::ranges::reverse(trail.frames);
  std::ranges::reverse(trail.places);
  return Walk{std::move(trail.frames), trail.managed_ip, std::move(trail.places)};
}

void StackWalker::follow(Trail& trail, Registers registers, bool interrupted, const Snapshot& snapshot) {
  for (bool hidden = false; trail.frames.size() < kMaxFrames;) {
    const Step next = hidden ? step_hidden(registers, snapshot) : step(registers, interrupted, snapshot);
    trail.frames.push_back(next.frame);
    trail.places.push_back({registers.sp(), registers.ip(), next.function});
    if (next.is_managed && trail.managed_ip == 0) trail.managed_ip = registers.ip();
    trail.is_whole = next.is_root;
    if (next.is_root) return;
    const bool goes_on = next.caller && (arch::moves_up(registers, *next.caller) || next.caller_interrupted);
    if (!goes_on || !is_code(next.caller->ip(), snapshot.time_ns)) {
      if (!registers.get(Registers::kFp)) search(trail, registers, snapshot);
      return;
    }
    registers = *next.caller;
    interrupted = next.caller_interrupted;
    hidden = next.caller_hidden;
  }
}

// musl keeps no frame records on x86-64. The frame pointer's register then holds anything, or the frame of a
// distant caller. Only a function that has barely touched the stack is left as it was called.
bool StackWalker::doubts_frame_pointer(const Trail& trail, const Snapshot& snapshot) {
  const auto is_in_musl = [&](uint64_t address) {
    const NativeSite* site = address_space_.native_site(address);
    return site != nullptr && site->in_libc && !site->rule;
  };
  const Registers& leaf = snapshot.registers;
  if (arch::kBytesPushedByCall == 0 || !leaf.get(Registers::kFp) || !is_in_musl(leaf.ip())) return false;
  if (!trail.is_whole || trail.places.size() < 2) return true;
  const Place& caller = trail.places[1];
  return caller.function == 0 || is_in_musl(caller.ip) ||
         caller.sp - leaf.sp() > arch::kMaxStubStackBytes + arch::kBytesPushedByCall;
}

void StackWalker::search_from_leaf(Trail& trail, const Snapshot& snapshot) {
  Registers leaf;
  leaf.set(Registers::kIp, snapshot.registers.ip());
  leaf.set(Registers::kSp, snapshot.registers.sp());
  Trail found{.frames = {trail.frames.front()}, .places = {trail.places.front()}};
  search(found, leaf, snapshot);
  if (found.credibility() >= std::max(1, trail.credibility())) trail = std::move(found);
}

// For a frame whose frame pointer is not known. Its locals can hold records of calls that have long returned,
// so the search begins above them, and a guess must lead to the root. Failing that, the longest is taken.
void StackWalker::search(Trail& trail, const Registers& registers, const Snapshot& snapshot) {
  const NativeSite* site = address_space_.native_site(registers.ip());
  const bool may_lack_record = site != nullptr && !site->rule;
  const uint64_t first = registers.sp() + least_frame_bytes(registers.ip(), snapshot.time_ns);
  Trail best = trail;
  for (uint64_t slot = first; slot - first < kMaxSearchBytes && guesses_left_ > 0; slot += 8) {
    const auto caller = guess_caller_at(slot, may_lack_record, snapshot);
    if (!caller) continue;
    --guesses_left_;
    Trail guess = trail;
    follow(guess, *caller, false, snapshot);
    if (std::pair(guess.credibility(), guess.frames.size()) >
        std::pair(best.credibility(), best.frames.size()))
      best = std::move(guess);
    if ((best.is_whole && (best.managed_ip != 0 || !may_lack_record)) || best.frames.size() >= kMaxFrames)
      break;
  }
  trail = std::move(best);
}

uint64_t StackWalker::least_frame_bytes(uint64_t ip, int64_t time_ns) {
  if (ip == 0) return 0;
  if (address_space_.native_site(ip) != nullptr)
    return arch::bytes_below_frame_pointer(address_space_.prologue_at(ip));
  return managed_frame_bytes(ip, time_ns).value_or(0);
}

// Between the frame pointer and the stack pointer of the method that this returns to, if it has a frame.
std::optional<uint64_t> StackWalker::managed_frame_bytes(uint64_t return_address, int64_t time_ns) {
  JitSite site = jit_code_.find(return_address - 1, time_ns);
  pending_ = pending_ || site.kind == Kind::pending;
  if (site.kind == Kind::unknown) site = jit_code_.outline(return_address - 1);
  if (site.prologue.shape != Prologue::Shape::framed) return std::nullopt;
  return site.prologue.frame_bytes();
}

std::optional<Registers> StackWalker::guess_caller_at(uint64_t slot, bool may_lack_record,
                                                      const Snapshot& snapshot) {
  const uint64_t word = snapshot.stack.word(slot).value_or(0);
  Registers callee;
  callee.set(Registers::kSp, slot);
  // Code that keeps no frame records has left only a return address, into a frame of known size.
  if (may_lack_record && address_space_.code_mapping(word) != nullptr) {
    const NativeSite* site = address_space_.native_site(word);
    if (site != nullptr && (site->starts_function || !site->rule)) return std::nullopt;
    const uint64_t sp = slot + sizeof word;
    callee.set(Registers::kFp, site == nullptr
                                   ? frame_of_native_call(sp, snapshot.stack)
                                   : sp + arch::bytes_below_frame_pointer(address_space_.prologue_at(word)));
    return callee.get(Registers::kFp) ? step_by_stack_pointer(callee, snapshot.stack, 0) : std::nullopt;
  }
  callee.set(Registers::kFp, slot);
  const auto caller = step_by_frame_pointer(callee, snapshot.stack);
  if (!caller || address_space_.code_mapping(caller->ip()) == nullptr) return std::nullopt;
  const bool links_up = word > slot && snapshot.stack.word(word);
  const NativeSite* site = address_space_.native_site(caller->ip());
  if (site == nullptr) return links_up ? caller : std::nullopt;
  // The C library starts a thread with no frame pointer. Without rules, any place in it would pass for that.
  const bool is_plausible = site->in_libc ? site->rule.has_value() : links_up;
  return is_plausible && !site->starts_function ? caller : std::nullopt;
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
  const profile::FrameRef frame = label(address, site.kind);
  if (site.kind == Kind::not_a_method)
    return {.frame = frame, .caller = step_without_rules(registers, interrupted, snapshot)};
  return step_managed(frame, jit_code_.outline(address), registers, interrupted, snapshot);
}

StackWalker::Step StackWalker::step_managed(const profile::FrameRef& frame, const JitSite& site,
                                            const Registers& registers, bool interrupted,
                                            const Snapshot& snapshot) {
  auto caller =
      site.prologue.shape == Prologue::Shape::unknown ? step_if_frameless(registers, snapshot) : std::nullopt;
  if (!caller)
    caller = step_out_of_method(site.prologue, registers.ip() - site.method_start, interrupted, registers,
                                snapshot);
  if (!caller && site.prologue.shape == Prologue::Shape::frameless &&
      step_by_frame_pointer(registers, snapshot.stack)) {
    // Its return address lies in a part of a deep stack that was not copied.
    Registers unknown_caller = registers;
    unknown_caller.set(Registers::kSp, registers.sp() + arch::kBytesPushedByCall);
    return {.frame = frame, .caller = unknown_caller, .is_managed = true, .caller_hidden = true};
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
          .is_managed = true,
          .caller_hidden = returns_to != nullptr && returns_to->starts_function,
          .function = site.method_start};
}

// For code whose prologue was freed before we could read it. If it has no frame, the frame pointer is its
// caller's, and lies exactly that caller's frame size above the return address.
std::optional<Registers> StackWalker::step_if_frameless(const Registers& registers,
                                                        const Snapshot& snapshot) {
  if constexpr (arch::kBytesPushedByCall == 0) return std::nullopt;  // a link register can be stale
  for (uint64_t pushed = 0; pushed <= kMaxFramelessBytes && registers.sp() + pushed < registers.fp();
       pushed += 8) {
    auto caller = step_by_stack_pointer(registers, snapshot.stack, pushed);
    if (!caller || address_space_.code_mapping(caller->ip()) == nullptr ||
        address_space_.native_site(caller->ip()) != nullptr)
      continue;
    if (managed_frame_bytes(caller->ip(), snapshot.time_ns) == registers.fp() - caller->sp()) return caller;
  }
  return std::nullopt;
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
  Step next{.frame = site.frame, .function = site.function};
  if (site.rule) {
    next.is_root = site.rule->is_outermost();
    next.caller = site.rule->caller_of(registers, snapshot.stack);
    next.caller_interrupted = site.rule->signal_frame;
    return next;
  }
  // musl has no .eh_frame. Where it has called other code and no frame lies above, it has started the thread.
  const bool may_be_root = site.in_libc && !interrupted && registers.get(Registers::kFp);
  next.caller = step_without_rules(registers, interrupted, snapshot);
  next.is_root = may_be_root && (!next.caller || !is_code(next.caller->ip(), snapshot.time_ns));
  return next;
}

std::optional<Registers> StackWalker::step_without_rules(const Registers& registers, bool interrupted,
                                                         const Snapshot& snapshot) {
  for (uint64_t pushed = 0; interrupted && pushed <= arch::kMaxStubStackBytes; pushed += 8) {
    auto caller = step_by_stack_pointer(registers, snapshot.stack, pushed);
    if (caller && address_space_.code_mapping(caller->ip()) != nullptr) return caller;
  }
  return step_by_frame_pointer(registers, snapshot.stack);
}

bool StackWalker::is_code(uint64_t address, int64_t time_ns) {
  if (address_space_.code_mapping(address) != nullptr) return true;
  if (address < arch::kSmallestPageBytes || address >= arch::kEndOfUserSpace) return false;
  // Code that was compiled, loaded or freed between the sample and the reading of the mappings.
  const Kind kind = jit_code_.find(address - 1, time_ns).kind;
  pending_ = pending_ || kind == Kind::pending;
  if (kind == Kind::method || kind == Kind::pending) return true;
  if (address_space_.read_at_ns() < time_ns) address_space_.refresh_if_older_than(kRefreshOnMissNs);
  return address_space_.code_mapping(address) != nullptr;
}

profile::FrameRef StackWalker::label(uint64_t address, Kind kind) {
  const target::Mapping* mapping = address_space_.code_mapping(address);
  if (mapping == nullptr) return builder_.intern_frame({.function = "[unknown]"});
  if (auto frame = jit_code_.unnamed_frame(*mapping, kind)) return builder_.intern_frame(std::move(*frame));
  if (const std::string file(base_name(mapping->path)); file.contains(".so"))
    return builder_.intern_frame({.function = "[" + file + "]", .module = file, .kind = FrameKind::stripped});
  if (kind == Kind::not_a_method)
    return builder_.intern_frame({.function = "[runtime stub]", .kind = FrameKind::stub});
  return builder_.intern_frame({.function = "[JIT code]"});
}

}  // namespace hotprobe::unwind

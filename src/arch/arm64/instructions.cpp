#include "arch/instructions.h"

#include <algorithm>

#include "host_arch/instruction.h"

namespace hotprobe::arch {
namespace {

bool loads_page(const Instruction& instruction) {
  return instruction.is(0x90000000, 0x9F000000);  // adrp
}

uint64_t page_loaded_by(const Instruction& adrp, uint64_t address) {
  return (address & ~uint64_t{0xFFF}) + (adrp.signed_field(5, 19) * 4 + adrp.field(29, 2)) * 4096;
}

}  // namespace

// CoreCLR spins on `dmb ishst` and `yield`, and most interrupts come right after the first.
bool is_at_spin_hint(const Snapshot& snapshot) {
  constexpr uint32_t kYield = 0xD503203F;
  const uint64_t ip = snapshot.registers.ip();
  return Instruction(snapshot.code.from(ip), 0).is(kYield) ||
         Instruction(snapshot.code.from(ip - kInstructionBytes), 0).is(kYield);
}

// Matches `add x1, fp, N`, then what loads the object and the helper's address, and the call.
bool ends_with_lock_call(std::string_view code) {
  size_t at = code.size() - kInstructionBytes;
  const Instruction call(code, at);
  if (!call.is_call()) return false;
  const bool is_through_register = call.field(30, 1) != 0;
  while (at >= kInstructionBytes) {
    const Instruction before(code, at -= kInstructionBytes);
    const unsigned written = before.destination();
    if (before.added_constant() && written == 1 && before.source() == kFpNumber) return true;
    const bool is_store = before.is(0x08000000, 0x0A400000);
    if (before.is_call() || before.branch_distance() || is_store) return false;
    // Precompiled code passes the place of the helper's address in x11.
    if (written != 0 && !(is_through_register && (written == call.source() || written == 11))) return false;
  }
  return false;
}

// Matches `adrp`, and an `add` to its register.
std::vector<uint64_t> loaded_addresses(std::string_view code, uint64_t address) {
  std::vector<uint64_t> addresses;
  std::array<uint64_t, 32> pages{};
  for (size_t at = 0; at < code.size(); at += kInstructionBytes) {
    const Instruction instruction(code, at);
    if (loads_page(instruction)) pages[instruction.destination()] = page_loaded_by(instruction, address + at);
    if (const auto added = instruction.added_constant(); added && pages[instruction.source()] != 0)
      addresses.push_back(pages[instruction.source()] + *added);
  }
  return addresses;
}

// The function ends with the first return or jump that no branch leads past.
std::vector<uint64_t> jump_targets(std::string_view code, uint64_t address) {
  std::vector<uint64_t> targets;
  uint64_t reached = 0;
  for (size_t at = 0; at < code.size(); at += kInstructionBytes) {
    const Instruction instruction(code, at);
    if (const auto distance = instruction.branch_distance()) {
      const uint64_t target = at + *distance;
      if (target < code.size() && !instruction.is_direct_jump()) {
        reached = std::max(reached, target);
      } else {
        targets.push_back(address + target);
      }
    }
    if ((instruction.is_return() || instruction.is_jump()) && at >= reached) break;
  }
  return targets;
}

// Matches `b`, or the load of a literal that a `br` soon takes.
std::optional<Jump> leading_jump(std::string_view code, uint64_t address) {
  const Instruction first(code, 0);
  if (first.is_direct_jump()) return Jump{address + first.branch_distance().value_or(0)};
  const auto is_taken_at = [&](size_t at) {
    const Instruction jump(code, at);
    return jump.is_indirect_jump() && jump.source() == first.destination();
  };
  if (!first.is(0x58000000, 0xFF000000) || (!is_taken_at(4) && !is_taken_at(8))) return std::nullopt;
  return Jump{address + 4 * first.signed_field(5, 19), true};
}

// Matches `mov x8, __NR_rt_sigreturn` and `svc 0`. The registers follow a siginfo_t and the head of a
// ucontext_t.
std::optional<uint64_t> registers_of_signal_frame(std::string_view code) {
  const bool returns = Instruction(code, 0).is(0xD2801168) && Instruction(code, 4).is(0xD4000001);
  return returns ? std::optional<uint64_t>(128 + 184) : std::nullopt;
}

}  // namespace hotprobe::arch

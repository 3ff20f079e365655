// Patterns in machine code.
#pragma once

#include "arch/snapshot.h"

namespace hotprobe::arch {

// Whether the thread was interrupted at the CPU's hint for a spin loop.
bool is_at_spin_hint(const Snapshot& snapshot);

// Before .NET 10, optimised code enters a lock through a native helper, so a thread that waits there looks
// like one in an inlined Monitor.Wait or P/Invoke. The call tells them apart: only the lock's helper takes
// the address of a local, its `lockTaken`, as the second argument. `code` ends at a return address.
bool ends_with_lock_call(std::string_view code);

// The addresses that this code, which lies at `address`, seems to load into registers. Some may be wrong.
std::vector<uint64_t> loaded_addresses(std::string_view code, uint64_t address);

// Where the function that begins with this code seems to jump to. Some may be wrong.
std::vector<uint64_t> jump_targets(std::string_view code, uint64_t address);

// The jump that a stub begins with, if it does.
struct Jump {
  uint64_t address = 0;
  bool is_indirect = false;  // the target is in the word at `address`
};
std::optional<Jump> leading_jump(std::string_view code, uint64_t address);

// If a signal handler returns to this code, and no .eh_frame describes it: how far above sp the registers of
// the interrupted code lie, in DWARF's order.
std::optional<uint64_t> registers_of_signal_frame(std::string_view code);

}  // namespace hotprobe::arch

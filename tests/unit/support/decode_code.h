// Gives the same bytes to every decoder of a CPU, as code and as stack.
#pragma once

#include "arch/instructions.h"
#include "arch/jit_frame.h"

namespace hotprobe::testing {

inline void decode_in_every_way(std::string_view input) {
  arch::Snapshot snapshot;
  for (unsigned number = 0; number < arch::Registers::kCount; ++number) snapshot.registers.set(number, 8);
  snapshot.stack.add(0, input);
  snapshot.code.add(0, input);
  arch::bytes_below_frame_pointer(input);
  arch::step_out_of_method(arch::decode_prologue(input), input.size() % 64, true, snapshot.registers,
                           snapshot);
  arch::is_at_spin_hint(snapshot);
  arch::ends_with_lock_call(input);
  arch::loaded_addresses(input, 0);
  arch::jump_targets(input, 0);
  arch::leading_jump(input, 0);
  arch::registers_of_signal_frame(input);
}

}  // namespace hotprobe::testing

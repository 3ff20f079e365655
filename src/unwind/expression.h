#pragma once

#include "arch/snapshot.h"

namespace hotprobe::unwind {

// The part of DWARF's expression language that call frame information uses: for the PLT, signal frames and
// realigned stacks. It has no jumps, so it always ends.
std::optional<uint64_t> evaluate(std::string_view expression, uint64_t first_value,
                                 const arch::Registers& registers, const arch::Memory& stack);

}  // namespace hotprobe::unwind

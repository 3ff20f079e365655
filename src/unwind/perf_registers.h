// The user registers of a perf sample, on x86-64.
#pragma once

#include <span>

#include "unwind/snapshot.h"

namespace hotprobe::unwind {

// For sample_regs_user.
uint64_t perf_register_mask();

// `values` has one for each bit of that mask.
Registers from_perf_registers(std::span<const uint64_t> values);

}  // namespace hotprobe::unwind

// Steps out of code that has no .eh_frame. CoreCLR keeps a frame pointer, but small methods set up no
// frame, and no method has one in its first and last instructions. Reading the prologue covers both.
#pragma once

#include <array>
#include <string_view>

#include "arch/snapshot.h"

namespace hotprobe::arch {

struct Prologue {
  enum class Shape : uint8_t {
    unknown,
    frameless,
    framed,
    // On-stack replacement: a loop was recompiled, and runs on top of the frame of its first version.
    replacement,
  };
  struct Growth {
    uint8_t after_offset = 0;
    uint32_t stack_bytes = 0;  // in all, so far
  };

  Shape shape = Shape::unknown;
  uint8_t frame_ready_offset = 0;
  uint32_t bytes_above_frame_pointer = 0;  // up to the caller's stack pointer, on a CPU where that varies
  std::array<Growth, 8> growth{};

  uint32_t stack_bytes_at(uint64_t offset) const {
    uint32_t bytes = 0;
    for (const Growth& step : growth) {
      if (step.after_offset != 0 && step.after_offset <= offset) bytes = step.stack_bytes;
    }
    return bytes;
  }
  // Between the frame pointer and the stack pointer of a framed method, once its prologue has run.
  uint64_t frame_bytes() const;
};

// A CPU may sign a return address before it is stored.
uint64_t without_signature(uint64_t return_address);

Prologue decode_prologue(std::string_view first_bytes);

// How far below its frame pointer a function has its stack pointer, at the least. For a C compiler's
// prologue; 0 if it is of another shape.
uint32_t bytes_below_frame_pointer(std::string_view first_bytes);

// The frame pointer of a method whose stack pointer this is, if it is in a call of native code. For the
// length of that call it keeps the two among its locals, with a return address in between.
std::optional<uint64_t> frame_of_native_call(uint64_t sp, const Memory& stack);

// `offset` is that of the instruction pointer in its method; `interrupted` tells it from a return address.
std::optional<Registers> step_out_of_method(const Prologue& prologue, uint64_t offset, bool interrupted,
                                            const Registers& registers, const Snapshot& snapshot);

std::optional<Registers> step_by_frame_pointer(const Registers& registers, const Memory& stack);

// For code that has left the frame pointer, and any link register, alone, and has taken `stack_bytes` of
// stack.
std::optional<Registers> step_by_stack_pointer(const Registers& registers, const Memory& stack,
                                               uint64_t stack_bytes);

// Whether a step went towards the root. One that did not could be repeated for ever.
bool moves_up(const Registers& callee, const Registers& caller);

}  // namespace hotprobe::arch

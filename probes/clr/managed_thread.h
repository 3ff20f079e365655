// What the runtime's Thread object tells without a call: whether the thread is in managed code, and if not,
// where it left it. The object must be alive: see thread_table::Hold.
#pragma once

#include <array>

#include "clr/runtime_api.h"
#include "probe_arch/abi.h"

namespace hotprobe::probe::managed_thread {

// False if this object looks like that of no known runtime. Until it is true, the rest finds nothing.
bool learn_layout(ThreadId id);
bool knows_layout();

// The runtime calls this cooperative mode. It includes its own helpers, and excludes every call that an
// application can block in.
bool is_in_managed_code(ThreadId id);

// The address of the record that the runtime puts on the stack when a thread leaves managed code; 0 if there
// is none.
uint64_t exit_frame(ThreadId id);

using FrameWords = std::array<uint64_t, 5 + kFromThreadToFp>;
struct NativeCall {
  uint64_t return_address = 0;  // 0 if the frame is not that of a P/Invoke under way
  uint64_t fp = 0;
  bool operator==(const NativeCall&) const = default;
};
NativeCall decode_native_call(uint64_t frame, const FrameWords& words);

// For another frame: right if it is that of a helper, or of a stub, as on the way to the JIT.
uint64_t guess_frame_record(ThreadId id, const FrameWords& words);

// For Sample::native_call. One stub can serve many P/Invokes, so its caller counts too.
uint64_t key_of_call(const NativeCall& call, uint64_t callers_return_address);
// For other exits, such as to the JIT, only the frame's type is known.
uint64_t key_of_exit(uint32_t thread, uint64_t frame_type);

}  // namespace hotprobe::probe::managed_thread

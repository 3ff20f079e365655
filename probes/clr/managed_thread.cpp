#include "clr/managed_thread.h"

#include <algorithm>
#include <bit>

#include "clr/os.h"

namespace hotprobe::probe::managed_thread {
namespace {

constexpr uint64_t kNoFrame = UINT64_MAX;
constexpr uint64_t kLargestFrameBytes = 1 << 20;

// The object begins with its state, its mode and its newest frame; before .NET 9, a vtable comes first.
struct Fields {
  uint32_t state;
  uint32_t mode;
  uint64_t frame;
};
constexpr std::array<int, 2> kFieldOffsets{0, 8};
constinit std::atomic<int> field_offset = -1;

const volatile Fields& fields_of(ThreadId id, int offset) {
  return *reinterpret_cast<const volatile Fields*>(id + offset);
}

}  // namespace

bool learn_layout(ThreadId id) {
  for (const int offset : kFieldOffsets) {
    const uint64_t frame = fields_of(id, offset).frame;
    // The upper half of a vtable's address is more than 1.
    if (fields_of(id, offset).mode > 1 || (frame != kNoFrame && (frame % 8 != 0 || !is_readable(frame, 8))))
      continue;
    field_offset = offset;
    return true;
  }
  return false;
}

bool knows_layout() {
  return field_offset >= 0;
}

bool is_in_managed_code(ThreadId id) {
  return knows_layout() && fields_of(id, field_offset).mode == 1;
}

uint64_t exit_frame(ThreadId id) {
  const uint64_t frame = knows_layout() ? fields_of(id, field_offset).frame : 0;
  return frame % 8 == 0 ? frame : 0;
}

// An InlinedCallFrame lies in its method's own frame, and has that method's sp, return address and fp side by
// side. Runtimes differ in whether one more word comes before them.
NativeCall decode_native_call(uint64_t frame, const FrameWords& words) {
  for (const size_t first : {3, 4}) {
    const uint64_t sp = words[first];
    const NativeCall call{words[first + 1], words[first + 2]};
    const uint64_t lowest_fp = kHasLocalsAboveRecord ? sp : frame;
    if (frame - sp < kLargestFrameBytes && call.fp - lowest_fp < kLargestFrameBytes && call.fp % 8 == 0 &&
        call.return_address >= kPageBytes &&
        (call.return_address < sp || call.return_address > std::max(call.fp, frame)))
      return call;
  }
  return {};
}

// A helper's frame, before .NET 10, names its thread and holds the saved registers; a stub's points to them.
uint64_t guess_frame_record(ThreadId id, const FrameWords& words) {
  for (const size_t thread : {3, 4}) {
    if (words[thread] == id) return words[thread + kFromThreadToFp];
  }
  return words[2] + kFpAmongSavedRegisters * sizeof(uint64_t);
}

uint64_t key_of_call(const NativeCall& call, uint64_t callers_return_address) {
  return call.return_address ^ std::rotl(callers_return_address, 32);
}

uint64_t key_of_exit(uint32_t thread, uint64_t frame_type) {
  return frame_type ^ uint64_t { thread } << 40;
}

}  // namespace hotprobe::probe::managed_thread

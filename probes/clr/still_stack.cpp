#include "clr/still_stack.h"

#include <algorithm>

#include "clr/managed_thread.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/own_memory.h"
#include "clr/stack_copy.h"

namespace hotprobe::probe::still_stack {
namespace {

using managed_thread::FrameWords;
using managed_thread::NativeCall;

constexpr size_t kImageBytes = 1 << 20;
constexpr size_t kSearchStepBytes = 16 << 10;

constinit std::array<uint64_t, 2048> second_copy{};
// Only the pages that are touched take memory.
constinit std::array<uint64_t, (kImageBytes + sizeof(wire::FrameLink)) / 8> image{};

char* image_bytes() {
  return reinterpret_cast<char*>(image.data());
}

// A thread's descriptor lies just above its stack. Returns where the copy ends.
uint64_t copy_up_to_descriptor(thread_table::Entry& entry, uint64_t sp) {
  size_t size = 0;
  size_t word = 0;
  for (size_t count = kSearchStepBytes; count == kSearchStepBytes && size < kImageBytes;) {
    count = own_memory::read(sp + size, image_bytes() + size, kSearchStepBytes);
    size += count;
    for (; (word + kDescriptorWords) * 8 <= size; ++word) {
      if (is_in_descriptor(std::span(image).subspan(word).first<kDescriptorWords>(), sp + word * 8,
                           entry.thread))
        return entry.stack_end = sp + word * 8;
    }
  }
  return sp + size;
}

uint64_t copy_to_image(thread_table::Entry& entry, uint64_t sp) {
  const uint64_t end = entry.stack_end;
  if (sp % 8 != 0) return sp;
  if (sp >= end) return copy_up_to_descriptor(entry, sp);
  return sp + own_memory::read(sp, image_bytes(), std::min<uint64_t>(end - sp, kImageBytes));
}

NativeCall native_call_at(uint64_t frame) {
  return managed_thread::decode_native_call(frame, own_memory::value_at<FrameWords>(frame));
}

// The lower of an exit frame and its method's frame record.
uint64_t lowest_needed(uint64_t frame) {
  const NativeCall call = kHasLocalsAboveRecord && frame != 0 ? native_call_at(frame) : NativeCall();
  return call.return_address != 0 ? std::min(call.fp, frame) : frame;
}

FrameWords words_at(std::span<const uint64_t> copy, uint64_t offset) {
  FrameWords words{};
  if (offset / 8 + words.size() <= copy.size()) std::copy_n(&copy[offset / 8], words.size(), words.begin());
  return words;
}

// While we copied, the thread may have left the call and come back to it by another way.
bool has_same_frames(uint64_t start, uint64_t frame, uint64_t end, const NativeCall& call) {
  const size_t words =
      own_memory::read(start, second_copy.data(), std::min(end - start, sizeof second_copy)) / 8;
  const bool has_frame = frame - start + sizeof(FrameWords) <= sizeof second_copy;
  const NativeCall again = has_frame ? managed_thread::decode_native_call(
                                           frame, words_at({second_copy.data(), words}, frame - start))
                                     : native_call_at(frame);
  if (again != call) return false;
  for (uint64_t fp = call.fp; fp >= start && (fp - start) / 8 + 1 < words;) {
    const size_t word = (fp - start) / 8;
    if (image[word] != second_copy[word] || image[word + 1] != second_copy[word + 1]) return false;
    fp = image[word] > fp ? image[word] : 0;
  }
  return true;
}

}  // namespace

bool is_in_native_call(ThreadId id) {
  const uint64_t frame = managed_thread::exit_frame(id);
  return frame != 0 && !managed_thread::is_in_managed_code(id) && native_call_at(frame).return_address != 0;
}

bool send_from_native_call(thread_table::Entry& entry, ThreadId id, wire::Sample sample) {
  const uint64_t frame = managed_thread::exit_frame(id);
  const uint64_t start = lowest_needed(frame);
  const uint64_t end = frame != 0 ? copy_to_image(entry, start) : 0;
  const FrameWords words = words_at({image.data(), (end - start) / 8}, frame - start);
  const NativeCall call = managed_thread::decode_native_call(frame, words);
  if (managed_thread::is_in_managed_code(id) || managed_thread::exit_frame(id) != frame ||
      (call.return_address != 0 && call.fp < start) ||
      (frame != 0 && !has_same_frames(start, frame, end, call)))
    return false;

  sample.registers[wire::kSp] = start;
  if (call.return_address != 0 && call.fp + 16 <= end) {
    sample.origin = wire::Origin::native_call;
    sample.registers[wire::kFp] = call.fp;
    sample.registers[wire::kIp] = call.return_address;
    sample.native_call = managed_thread::key_of_call(call, image[(call.fp - start) / 8 + 1]);
  } else {
    sample.origin = frame != 0 ? wire::Origin::runtime_frame : wire::Origin::native_thread;
    sample.registers[wire::kFp] = managed_thread::guess_frame_record(id, words);
    sample.native_call = managed_thread::key_of_exit(sample.thread, words[0]);
  }
  StackCopy(start, call.fp, end, image_bytes()).send(sample, id);
  return true;
}

bool send_blocked(thread_table::Entry& entry, const scheduler::Position& position, int64_t cpu_ns,
                  wire::Sample sample) {
  const uint64_t end = copy_to_image(entry, position.sp);
  if (cpu_time_ns(sample.thread) != cpu_ns) return false;
  sample.origin = wire::Origin::system_call;
  sample.registers[wire::kSp] = position.sp;
  sample.registers[wire::kIp] = position.ip;
  StackCopy(position.sp, 0, end, image_bytes()).send(sample, entry.managed_id);
  return true;
}

}  // namespace hotprobe::probe::still_stack

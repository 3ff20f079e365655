#include "clr/stack_copy.h"

#include <cstring>

#include "clr/object_copy.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/pauses.h"

namespace hotprobe::probe {
namespace {

constexpr uint64_t kTopBytes = 32 << 10;
constexpr uint64_t kRootBytes = 8 << 10;
constexpr uint64_t kMaxSearchedBytes = 256 << 10;
constexpr uint64_t kMaxStackBytes = uint64_t{1} << 30;
constexpr uint64_t kRecordBytes = 16;
constexpr uint64_t kLinkBytes = sizeof(wire::FrameLink) - sizeof(wire::FrameLink::address);
constexpr uint32_t kLinksThatMakeAChain = 3;
constexpr uint32_t kMaxGuesses = 32;
static_assert(sizeof(wire::Sample) + kTopBytes + wire::kMaxStackFrames * sizeof(wire::FrameLink) +
                  kRootBytes + wire::kMaxCopyBytes <=
              wire::kMaxPayloadBytes);

uint64_t smaller(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

}  // namespace

uint64_t StackCopy::word_at(uint64_t address) const {
  return *reinterpret_cast<const volatile uint64_t*>(bytes_at(address));
}

bool StackCopy::has(uint64_t address, uint64_t size) const {
  return to_image_ != 0 ? address >= sp_ && address <= stack_end_ : is_readable(address, size);
}

StackCopy::StackCopy(uint64_t sp, uint64_t fp, uint64_t stack_end, const char* image)
    : sp_(sp),
      stack_end_(stack_end),
      to_image_(image != nullptr ? reinterpret_cast<uint64_t>(image) - sp : 0) {
  if (sp >= stack_end || stack_end - sp > kMaxStackBytes || sp % 8 != 0) return;
  const uint64_t top_bytes = smaller(stack_end - sp, kTopBytes);
  if (!has(sp, top_bytes)) return;
  top_bytes_ = top_bytes;
  if (sp + top_bytes == stack_end) return;

  first_link_ = find_first_link(fp);
  // The last record goes with the root end; without any, that simply follows the top.
  root_address_ = sp + top_bytes;
  if (first_link_ != 0) link_count_ = count_links(first_link_, wire::kMaxStackFrames, root_address_) - 1;
  const uint64_t root_bytes = smaller(stack_end - root_address_, kRootBytes);
  if (has(root_address_, root_bytes)) root_bytes_ = root_bytes;
}

// The first frame record that the top does not hold whole, or 0. A wrong guess costs only the rest of this
// stack, because the unwinder takes a link only if it arrives at exactly that address.
uint64_t StackCopy::find_first_link(uint64_t fp) const {
  const uint64_t beyond = sp_ + top_bytes_ - 8;
  uint64_t last = 0;
  while (fp >= sp_ && fp < beyond && fp % 8 == 0 && word_at(fp) > fp) fp = word_at(fp);
  if (fp >= beyond && count_links(fp, kLinksThatMakeAChain, last) == kLinksThatMakeAChain) return fp;

  // Native code uses the frame pointer for other things, but has saved its caller's somewhere in the top.
  uint64_t lowest = UINT64_MAX;
  uint32_t guesses = 0;
  for (uint64_t address = beyond; address >= sp_ && guesses < kMaxGuesses; address -= 8) {
    const uint64_t value = word_at(address);
    if (value < beyond || value >= smaller(lowest, stack_end_) || value % 16 != 0) continue;
    ++guesses;
    if (count_links(value, kLinksThatMakeAChain, last) == kLinksThatMakeAChain) lowest = value;
  }
  return lowest == UINT64_MAX ? 0 : lowest;
}

uint32_t StackCopy::count_links(uint64_t first, uint32_t most, uint64_t& last) const {
  uint32_t count = 0;
  uint64_t checked_end = 0;
  for (uint64_t link = first; count < most && link % 8 == 0 && link <= stack_end_ - kRecordBytes;) {
    if (link + kRecordBytes > checked_end) {
      if (!has(link, kRecordBytes)) break;
      checked_end = ((link + kRecordBytes - 1) | (kPageBytes - 1)) + 1;
    }
    ++count;
    last = link;
    link = word_at(link);
    if (link < last + kRecordBytes) break;
  }
  return count;
}

std::span<const uint64_t> StackCopy::words_to_search() const {
  uint64_t bytes = top_bytes_;
  if (bytes == kTopBytes && stack_end_ - sp_ <= kMaxSearchedBytes &&
      has(sp_ + bytes, stack_end_ - sp_ - bytes))
    bytes = stack_end_ - sp_;
  return {reinterpret_cast<const uint64_t*>(bytes_at(sp_)), bytes / sizeof(uint64_t)};
}

bool StackCopy::send(wire::Sample& sample, uint64_t thread) const {
  const bool is_wall = sample.state != wire::ThreadState::not_asked;
  const bool has_objects = (sample.cpu_ns != 0 || is_wall) && ObjectCopy::is_wanted();
  const ObjectCopy objects(has_objects
                               ? wire::CopyStart{words_to_search(), sp_, sample.registers, thread, is_wall}
                               : wire::CopyStart{});
  sample.top_bytes = top_bytes_;
  sample.root_address = root_address_;
  sample.root_bytes = root_bytes_;
  sample.link_count = link_count_;
  sample.object_bytes = objects.bytes().size();
  sample.in_pause = pauses::edges() % 2;
  const uint32_t stack_bytes = top_bytes_ + link_count_ * sizeof(wire::FrameLink) + root_bytes_;
  const auto slot = output::reserve(wire::Sample::kType, sizeof sample + stack_bytes + sample.object_bytes);
  if (slot.payload == nullptr) return false;
  std::memcpy(slot.payload, &sample, sizeof sample);
  write(slot.payload + sizeof sample);
  if (sample.object_bytes != 0)
    std::memcpy(slot.payload + sizeof sample + stack_bytes, objects.bytes().data(), sample.object_bytes);
  output::ring().commit(slot);
  return true;
}

void StackCopy::write(char* out) const {
  std::memcpy(out, bytes_at(sp_), top_bytes_);
  out += top_bytes_;

  uint64_t address = first_link_;
  uint64_t checked_end = 0;
  for (uint32_t i = 0; i < link_count_; ++i, out += sizeof(wire::FrameLink)) {
    // Checked again: a guessed chain may run through variables that another thread has changed since.
    const bool checked = address + kLinkBytes <= checked_end && address + kPageBytes >= checked_end;
    wire::FrameLink link{};
    if (address >= first_link_ && address < stack_end_ && (checked || has(address, kLinkBytes))) {
      checked_end = ((address + kLinkBytes - 1) | (kPageBytes - 1)) + 1;
      link = {.address = address, .saved_fp = word_at(address), .return_address = word_at(address + 8)};
      std::memcpy(link.above.data(), bytes_at(address + kRecordBytes), sizeof link.above);
    }
    std::memcpy(out, &link, sizeof link);
    address = link.saved_fp;
  }
  std::memcpy(out, bytes_at(root_address_), root_bytes_);
}

}  // namespace hotprobe::probe

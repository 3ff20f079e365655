#pragma once

#include <cstdint>

#include <span>

#include "wire/clr_protocol.h"

namespace hotprobe::probe {

// What a sample takes of a stack. Most stacks fit whole. Of a deeper one it takes
// the top, then only the frame records, and then the root end, whose native frames have no frame pointers.
class StackCopy {
 public:
  // Copies nothing unless `sp` lies a plausible distance below `stack_end`.
  // `image` holds all bytes between the two, and has room for a FrameLink more; without one, the stack must
  // be the calling thread's own.
  StackCopy(uint64_t sp, uint64_t fp, uint64_t stack_end, const char* image = nullptr);

  // Puts the sample into the ring, with this stack and the objects that it leads to. False if there is no
  // room. `thread` is the runtime's record of it, or 0.
  bool send(wire::Sample& sample, uint64_t thread) const;

 private:
  const char* bytes_at(uint64_t address) const { return reinterpret_cast<const char*>(address + to_image_); }
  uint64_t word_at(uint64_t address) const;
  bool has(uint64_t address, uint64_t size) const;
  std::span<const uint64_t> words_to_search() const;
  void write(char* out) const;
  uint64_t find_first_link(uint64_t fp) const;
  uint32_t count_links(uint64_t first, uint32_t most, uint64_t& last) const;

  uint64_t sp_;
  uint64_t stack_end_;
  uint64_t to_image_;
  uint64_t first_link_ = 0;
  uint64_t root_address_ = 0;
  uint32_t top_bytes_ = 0;
  uint32_t link_count_ = 0;
  uint32_t root_bytes_ = 0;
};

}  // namespace hotprobe::probe

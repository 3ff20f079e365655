#pragma once

#include <cstdint>

#include "wire/clr_protocol.h"

namespace hotprobe::probe {

// What the signal handler copies of its own thread's stack. Most stacks fit whole. Of a deeper one it takes
// the top, then only the frame records, and then the root end, whose native frames have no frame pointers.
class StackCopy {
 public:
  // Copies nothing unless `sp` lies a plausible distance below `stack_end`.
  StackCopy(uint64_t sp, uint64_t fp, uint64_t stack_end);

  uint32_t bytes() const { return top_bytes_ + link_count_ * sizeof(wire::FrameLink) + root_bytes_; }
  void write(wire::CpuSample& sample, char* out) const;

 private:
  uint64_t find_first_link(uint64_t fp) const;
  uint32_t count_links(uint64_t first, uint32_t most, uint64_t& last) const;

  uint64_t sp_;
  uint64_t stack_end_;
  uint64_t first_link_ = 0;
  uint64_t root_address_ = 0;
  uint32_t top_bytes_ = 0;
  uint32_t link_count_ = 0;
  uint32_t root_bytes_ = 0;
};

}  // namespace hotprobe::probe

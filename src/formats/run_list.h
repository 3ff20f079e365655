// Long series of numbers that are written in turn and read back once. Most of them wait on disk.
#pragma once

#include <functional>
#include <vector>

#include "base/fd.h"

namespace hotprobe::formats {

// The file that several lists share. It is made when the first of them needs it.
struct Spill {
  Fd file;
  uint64_t size = 0;
};

// Stacks in order, each with the weight of its consecutive samples.
class RunList {
 public:
  Result<> add(uint32_t stack, int64_t weight, Spill& spill);
  Result<> for_each(const Spill& spill,
                    const std::function<void(uint32_t stack, int64_t weight)>& visit) const;
  int64_t total() const { return total_; }

 private:
  std::vector<std::pair<uint64_t, uint32_t>> spilled_;  // offset and size
  std::string recent_;
  uint32_t open_stack_ = 0;
  int64_t open_weight_ = 0;
  int64_t total_ = 0;
};

}  // namespace hotprobe::formats

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace hotprobe::analysis {

// How much of something went on when, in fixed memory: its slots widen as time passes.
// Times count from the start of the capture.
class Timeline {
 public:
  void add(int64_t start_ns, int64_t duration_ns);

  // The mean number of things going on in [from_ns, to_ns).
  double level(int64_t from_ns, int64_t to_ns) const;

 private:
  static constexpr size_t kSlots = 128;
  std::array<float, kSlots> covered_ns_{};
  int64_t slot_ns_ = 1 << 20;
};

}  // namespace hotprobe::analysis

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace hotprobe::php {

// Where between two of the kernel's ticks our looks have fallen of late. On a full machine we get a core more
// easily at some of those moments, and other threads start and stop in step with the tick too.
class TickPhases {
 public:
  explicit TickPhases(int64_t tick_ns) : tick_ns_(std::max<int64_t>(tick_ns, 1)) {}

  int64_t tick_ns() const { return tick_ns_; }

  // What a look at that time must count for all moments to count the same; 1 while they are even.
  double weight_at(int64_t time_ns) const {
    const double mean = all_looks_ / kParts;
    return std::min(kLargestWeight, (mean + kEvenStart) / (looks_[part_of(time_ns)] + kEvenStart));
  }

  void add(int64_t time_ns) {
    for (double& looks : looks_) looks *= kKept;
    all_looks_ = all_looks_ * kKept + 1;
    ++looks_[part_of(time_ns)];
  }

 private:
  static constexpr size_t kParts = 16;
  static constexpr double kKept = 1 - 1.0 / 1000;
  static constexpr double kEvenStart = 4;  // looks in each part, so that the first few tilt nothing
  static constexpr double kLargestWeight = 4;

  size_t part_of(int64_t time_ns) const {
    return static_cast<uint64_t>(time_ns) % tick_ns_ * kParts / tick_ns_;
  }

  int64_t tick_ns_;
  std::array<double, kParts> looks_{};
  double all_looks_ = 0;
};

}  // namespace hotprobe::php

// CLOCK_MONOTONIC for less than half the cost: between readings of it that are at most some 50 µs apart, the
// time is extrapolated from the CPU's cycle counter. A counter that jumps can thus cause no larger error than
// that.
#pragma once

#include "arch/cycle_counter.h"
#include "zend.h"

namespace hotprobe::extension {

class Clock {
 public:
  int64_t now_ns() {
    const uint64_t cycles = read_cycles() - anchor_.cycles;
    if (UNEXPECTED(cycles >= window_)) return read_system_clock();
    return anchor_.time_ns + static_cast<int64_t>(cycles * scaled_ns_per_cycle_ >> kScaleBits);
  }

 private:
  struct Reading {
    uint64_t cycles;
    int64_t time_ns;
  };

  static constexpr int kScaleBits = 24;
  static constexpr uint64_t kWindowCycles = 1 << 17;
  static constexpr uint64_t kLongestReadingCycles = 2000;
  static constexpr uint64_t kCalibrationCycles = 1 << 22;

  [[gnu::noinline]] int64_t read_system_clock() {
    const uint64_t before = read_cycles();
    const int64_t time_ns = wire::now_ns(CLOCK_MONOTONIC);
    const uint64_t taken = read_cycles() - before;
    if (taken > kLongestReadingCycles) return time_ns;  // we were interrupted
    anchor_ = {before + taken / 2, time_ns};
    const uint64_t cycles = anchor_.cycles - calibration_.cycles;
    if (cycles < kCalibrationCycles) return time_ns;
    // Over a long gap the machine may have slept or moved.
    if (cycles < 256 * kCalibrationCycles) {
      scaled_ns_per_cycle_ = (static_cast<uint64_t>(time_ns - calibration_.time_ns) << kScaleBits) / cycles;
      window_ = kWindowCycles;
    }
    calibration_ = anchor_;
    return time_ns;
  }

  Reading anchor_{};
  Reading calibration_{};
  uint64_t scaled_ns_per_cycle_ = 0;
  uint64_t window_ = 0;  // until it is calibrated
};

}  // namespace hotprobe::extension

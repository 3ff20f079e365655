#pragma once

#include <cstdint>
#include <utility>

#include "base/clock.h"

namespace hotprobe::php {

// Decides from which core to look. A thread on another core goes its way whatever we do. On a crowded machine
// our own core is different: whether we can push its thread off depends on how long that has run, and a
// thread that waits there tends to start as we leave.
class CoreChooser {
 public:
  // Whether a thread that we push off is no fair sample. Those on the other cores then make up for it.
  bool leaves_out_own_core() const { return we_wait_ || threads_wait_; }

  void note_waking(bool late) {
    late_share_ += ((late ? 1 : 0) - late_share_) / kRememberedWakings;
    we_wait_ = is_above(late_share_, kLateShare, we_wait_);
  }
  void note_usage(int64_t cpu_ns, int64_t waited_ns) {
    cpu_ns_ = cpu_ns_ * kKeptUsage + static_cast<double>(cpu_ns);
    waited_ns_ = waited_ns_ * kKeptUsage + static_cast<double>(waited_ns);
    threads_wait_ = is_above(waited_ns_, kWaitedPerCpu * cpu_ns_, threads_wait_);
  }
  void note_pushing_off() { in_the_way_ = true; }

  // To be asked after each look.
  bool should_move(bool several_threads, int64_t now_ns) {
    const bool in_the_way = std::exchange(in_the_way_, false);
    const bool stayed_long = now_ns - moved_ns_ >= kStayNs;
    ++looks_;
    // Each core must be left out for equally long, however much its threads run.
    const bool takes_turns = leaves_out_own_core() && several_threads;
    if (takes_turns ? !stayed_long : !in_the_way || (!stayed_long && looks_ < kLooksPerStay)) return false;
    moved_ns_ = now_ns;
    looks_ = 0;
    return true;
  }

 private:
  static constexpr double kRememberedWakings = 64;
  static constexpr double kLateShare = 0.1;
  static constexpr double kKeptUsage = 0.9;
  static constexpr double kWaitedPerCpu = 0.5;
  static constexpr int64_t kStayNs = 100 * kMillisecond;
  static constexpr int64_t kLooksPerStay = 10;  // enough for a thread that we are in the way of

  // The gap keeps chance from switching it to and fro.
  static bool is_above(double value, double limit, bool was) { return value > (was ? limit / 2 : limit); }

  double late_share_ = 0;
  double cpu_ns_ = 0;
  double waited_ns_ = 0;
  bool we_wait_ = false;
  bool threads_wait_ = false;
  bool in_the_way_ = false;
  int64_t moved_ns_ = 0;
  int64_t looks_ = 0;
};

}  // namespace hotprobe::php

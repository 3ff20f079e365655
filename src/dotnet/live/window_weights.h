#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace hotprobe::dotnet::live {

// Lets the samples of each window of events also stand for the gaps around it. The measure of a gap is the
// CPU time that the process used in it, which follows its load. Where that is not given, it is its length.
class WindowWeights {
 public:
  struct Moment {
    int64_t time_ns = 0;
    std::optional<int64_t> cpu_ns;
  };
  struct Window {
    std::optional<Moment> before;  // in the gap, shortly before the start
    Moment start;
    Moment end;
    int64_t cost_ns = 0;  // of its events, as estimated
    double cores = 1;     // that they were spread over
  };

  // `scale` multiplies the weights of the last window's samples.
  explicit WindowWeights(std::function<void(double)> scale) : scale_(std::move(scale)) {}

  // Gives the last window its part of the gap before the next, whose samples are not yet taken in.
  void share_gap(const Moment& next_start, const Moment& next_end);
  // Once its samples are taken in.
  void add(const Window& window);
  // The last window also stands for the time up to here.
  void cover_until(const Moment& moment);
  // The last window's samples can no longer be changed.
  void release() { last_.reset(); }
  // Events were taken without a gap up to here.
  void complete_until(const Moment& moment);
  int64_t covered_ns() const { return covered_.time_ns; }
  // Of gaps between windows that were too idle to stand for it. The next busy one does.
  int64_t uncovered_cpu_ns() const { return static_cast<int64_t>(uncovered_cpu_ns_); }

 private:
  struct Last {
    double weight = 1;
    double per_gap_ns = 0;
    double per_cpu_ns = 0;  // 0 without CPU times
    double busy = 0;        // cores
  };

  std::function<void(double)> scale_;
  Moment covered_;  // the samples stand for all time up to here
  std::optional<Last> last_;
  double uncovered_cpu_ns_ = 0;
};

}  // namespace hotprobe::dotnet::live

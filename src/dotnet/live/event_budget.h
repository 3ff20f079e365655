#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace hotprobe::dotnet::live {

// Keeps what the runtime's events cost the target below a share of the CPU that it may use. The runtime
// cannot send fewer of a kind, so a kind that is too costly is taken in short windows, with gaps between
// them. Rates are in cores.
class EventBudget {
 public:
  EventBudget(size_t kinds, double max_share, int64_t start_ns, uint64_t seed);

  // Call it before each of the others. `elsewhere_ns` is what cannot be thinned here, since the last call.
  void advance(double cpu_limit, int64_t elsewhere_ns, int64_t now_ns);
  void spend(size_t kind, int64_t cost_ns);
  // For a kind that is taken without a gap.
  bool is_too_costly(size_t kind) const;

  // What the end of a window costs. The runtime takes up to 0.1 s to stop a session, and meanwhile still
  // prepares each event, which is half of the work. Another session is needed to end that.
  static int64_t cost_of_ending_ns(double rate, int64_t stopping_ns);

  struct Turn {
    int64_t gap_ns = 0;
    int64_t window_ns = 0;  // 0: the kind is cheap again, and needs no more gaps
  };
  // After a kind's session has ended. `rate` is its cost while that ran. Windows that `missed_work` do not
  // show that the kind is cheap again.
  Turn next_turn(size_t kind, double rate, bool missed_work = false);

  double recent_rate(size_t kind) const;

 private:
  struct Kind {
    double recent_ns = 0;  // fades
    bool thinned = false;
    int calm_windows = 0;
  };
  double share_of_thinned() const;

  std::vector<Kind> kinds_;
  double max_share_;
  int64_t latest_ns_;
  std::minstd_rand random_;
  double elsewhere_ns_ = 0;  // fades
  double allowed_ = 0;
  double overspent_ns_ = 0;
};

}  // namespace hotprobe::dotnet::live

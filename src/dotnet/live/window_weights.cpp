#include "dotnet/live/window_weights.h"

#include <algorithm>
#include <numeric>

namespace hotprobe::dotnet::live {
namespace {

using Moment = WindowWeights::Moment;

// However wrong the estimate, the events are not taken for more of a thread's time than this.
constexpr double kLargestSlowdown = 0.7;
// A busy gap after an idle window says little about its events.
constexpr double kLargestCorrection = 8;
// How far the true cost of events can be from the estimate, as a factor.
constexpr double kCostError = 2.5;
// Threads that run for more of their time have none to spare.
constexpr double kFullShare = 0.8;

// In cores. 0 without CPU times.
double busy_between(const Moment& from, const Moment& to) {
  if (!from.cpu_ns || !to.cpu_ns || to.time_ns <= from.time_ns) return 0;
  return static_cast<double>(*to.cpu_ns - *from.cpu_ns) / static_cast<double>(to.time_ns - from.time_ns);
}

double without_events(double all_ns, double events_ns) {
  return all_ns - std::min(events_ns, kLargestSlowdown * all_ns);
}

// The CPU time of the application's own work, for which it had `own_ns` of the window. Where events cost as
// much as that work, a small error in their estimate is a large one here. A process with time to spare shows
// their true cost, as a rise in its CPU time. A rise far from the estimate is a change of load.
double work_in(const WindowWeights::Window& window, double own_ns) {
  const auto length_ns = static_cast<double>(window.end.time_ns - window.start.time_ns);
  const double cpu_ns = busy_between(window.start, window.end) * length_ns;
  const auto estimate_ns = static_cast<double>(window.cost_ns);
  const double busy_before = window.before ? busy_between(*window.before, window.start) : 0;
  const double rise_ns = cpu_ns - busy_before * length_ns;
  const bool shows_cost = cpu_ns < kFullShare * window.cores * length_ns &&
                          rise_ns > estimate_ns / kCostError &&
                          rise_ns < std::min(estimate_ns * kCostError, kLargestSlowdown * cpu_ns);
  return shows_cost ? busy_before * own_ns : without_events(cpu_ns, estimate_ns);
}

}  // namespace

void WindowWeights::share_gap(const Moment& next_start, const Moment& next_end) {
  if (!last_) return;
  Moment border{.time_ns = std::midpoint(covered_.time_ns, next_start.time_ns)};
  if (last_->busy > 0 && covered_.cpu_ns && next_start.cpu_ns) {
    // The busier window has seen more of the work.
    const double part = last_->busy / (last_->busy + busy_between(next_start, next_end));
    const auto gap_ns = static_cast<double>(*next_start.cpu_ns - *covered_.cpu_ns);
    border.cpu_ns = *covered_.cpu_ns + static_cast<int64_t>(part * gap_ns);
  }
  cover_until(border);
}

// In a gap, the threads also have the time for their work that the events took in the window. On a full
// machine they get less CPU during a window, when hotprobe works too, which CPU time allows for.
void WindowWeights::add(const Window& window) {
  const double own_ns = without_events(static_cast<double>(window.end.time_ns - window.start.time_ns),
                                       static_cast<double>(window.cost_ns) / window.cores);
  last_ = Last{.per_gap_ns = 1 / own_ns, .busy = busy_between(window.start, window.end)};
  if (last_->busy > 0) last_->per_cpu_ns = 1 / work_in(window, own_ns);
  cover_until(window.start);
  if (window.end.time_ns > covered_.time_ns) covered_ = window.end;
}

void WindowWeights::cover_until(const Moment& moment) {
  if (!last_ || moment.time_ns <= covered_.time_ns) return;
  double added = static_cast<double>(moment.time_ns - covered_.time_ns) * last_->per_gap_ns;
  if (last_->per_cpu_ns > 0 && moment.cpu_ns && covered_.cpu_ns) {
    const double cpu_ns = static_cast<double>(*moment.cpu_ns - *covered_.cpu_ns) + uncovered_cpu_ns_;
    added = std::clamp(cpu_ns * last_->per_cpu_ns, 0.0, kLargestCorrection * added);
    uncovered_cpu_ns_ = cpu_ns - added / last_->per_cpu_ns;
  }
  scale_((last_->weight + added) / last_->weight);
  last_->weight += added;
  covered_ = moment;
}

void WindowWeights::complete_until(const Moment& moment) {
  uncovered_cpu_ns_ = 0;
  if (moment.time_ns > covered_.time_ns) covered_ = moment;
}

}  // namespace hotprobe::dotnet::live

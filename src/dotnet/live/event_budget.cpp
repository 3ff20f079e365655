#include "dotnet/live/event_budget.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/clock.h"
#include "dotnet/events/cost_meter.h"

namespace hotprobe::dotnet::live {
namespace {

constexpr double kAimedEventShare = 0.75;
constexpr double kFadeNs = kSecond;
// A burst may use the allowance of this long at once.
constexpr double kBurstNs = 2 * kSecond;
constexpr double kLongestDebtNs = 60 * kSecond;
constexpr double kRepaidPerGap = 0.25;
constexpr double kAimedPeriodNs = kSecond;
constexpr double kShortestEventWindowNs = 30 * kMillisecond;
constexpr double kLongestEventWindowNs = 200 * kMillisecond;
constexpr double kLongestGapNs = 60 * kSecond;
constexpr int64_t kUsualStoppingNs = 80 * kMillisecond;
constexpr int kCalmWindows = 3;

}  // namespace

EventBudget::EventBudget(size_t kinds, double max_share, int64_t start_ns, uint64_t seed)
    : kinds_(kinds), max_share_(max_share), latest_ns_(start_ns), random_(seed) {}

void EventBudget::advance(double cpu_limit, int64_t elsewhere_ns, int64_t now_ns) {
  const auto passed_ns = static_cast<double>(now_ns - std::exchange(latest_ns_, now_ns));
  const double left = std::exp(-passed_ns / kFadeNs);
  for (Kind& kind : kinds_) kind.recent_ns *= left;
  elsewhere_ns_ = elsewhere_ns_ * left + static_cast<double>(elsewhere_ns);
  // Events may have half, and what the samples do not need.
  const double all = kAimedEventShare * max_share_ * cpu_limit;
  allowed_ = std::max(all / 2, all - elsewhere_ns_ / kFadeNs);
  overspent_ns_ = std::clamp(overspent_ns_ - allowed_ * passed_ns, 0.0, allowed_ * kLongestDebtNs);
}

void EventBudget::spend(size_t kind, int64_t cost_ns) {
  kinds_[kind].recent_ns += static_cast<double>(cost_ns);
  overspent_ns_ += static_cast<double>(cost_ns);
}

double EventBudget::recent_rate(size_t kind) const {
  return kinds_[kind].recent_ns / kFadeNs;
}

bool EventBudget::is_too_costly(size_t kind) const {
  return overspent_ns_ > allowed_ * kBurstNs &&
         recent_rate(kind) > allowed_ / static_cast<double>(kinds_.size());
}

double EventBudget::share_of_thinned() const {
  double left = allowed_;
  for (const Kind& kind : kinds_) left -= kind.thinned ? 0 : kind.recent_ns / kFadeNs;
  const auto thinned = static_cast<double>(std::ranges::count(kinds_, true, &Kind::thinned));
  return std::max(left / thinned, allowed_ / static_cast<double>(kinds_.size()));
}

int64_t EventBudget::cost_of_ending_ns(double rate, int64_t stopping_ns) {
  return static_cast<int64_t>(rate * static_cast<double>(stopping_ns) / 2) + events::kSessionCostNs;
}

EventBudget::Turn EventBudget::next_turn(size_t kind, double rate, bool missed_work) {
  Kind& own = kinds_[kind];
  own.thinned = true;
  const double share = share_of_thinned();
  const double debt_ns = std::max(0.0, overspent_ns_ / allowed_ - kBurstNs);
  own.calm_windows = rate < share / 2 ? own.calm_windows + 1 : 0;
  if (own.calm_windows >= kCalmWindows && debt_ns == 0 && !missed_work) {
    own = {};
    return {};
  }
  const double window_ns = std::clamp(kAimedPeriodNs * share / std::max(rate, share), kShortestEventWindowNs,
                                      kLongestEventWindowNs);
  const auto around_ns =
      static_cast<double>(events::kSessionCostNs + cost_of_ending_ns(rate, kUsualStoppingNs));
  const double period_ns = (rate * window_ns + around_ns) / share;
  const double gap_ns = std::max(0.0, period_ns - window_ns) + kRepaidPerGap * debt_ns;
  // At random, so that the windows keep no phase to periodic work.
  const double varied_ns = gap_ns * std::uniform_real_distribution(0.5, 1.5)(random_);
  return {static_cast<int64_t>(std::min(varied_ns, kLongestGapNs)), static_cast<int64_t>(window_ns)};
}

}  // namespace hotprobe::dotnet::live

#include "dotnet/live/event_budget.h"

#include <gtest/gtest.h>

#include <array>
#include <functional>

#include "base/clock.h"
#include "dotnet/events/cost_meter.h"

namespace hotprobe::dotnet::live {
namespace {

// Two kinds of events on one core, in steps of a millisecond.
struct EventSimulation {
  struct Lane {
    std::optional<EventBudget::Turn> turn;
    int64_t opens_ns = 0;
    int64_t window_cost_ns = 0;
    int64_t missed_ns = 0;
  };

  // Returns the share of the core that the events took.
  double run(int seconds, const std::function<double(size_t kind)>& rate_of, double sampling = 0) {
    spent_ns = 0;
    for (Lane& lane : lanes) lane.missed_ns = 0;
    for (const int64_t end_ns = now_ns + seconds * kSecond; now_ns < end_ns;) {
      budget.advance(1.0, static_cast<int64_t>(sampling * kMillisecond), now_ns += kMillisecond);
      for (size_t kind = 0; kind < lanes.size(); ++kind) step(kind, rate_of(kind));
    }
    return static_cast<double>(spent_ns) / static_cast<double>(seconds * kSecond);
  }

  void step(size_t kind, double rate) {
    Lane& lane = lanes[kind];
    if (now_ns < lane.opens_ns) {
      lane.missed_ns += kMillisecond;
      return;
    }
    spend(kind, static_cast<int64_t>(rate * kMillisecond));
    lane.window_cost_ns += static_cast<int64_t>(rate * kMillisecond);
    const int64_t open_ns = now_ns - lane.opens_ns + kMillisecond;
    if (lane.turn ? open_ns < lane.turn->window_ns : !budget.is_too_costly(kind)) return;
    const auto turn =
        budget.next_turn(kind, static_cast<double>(lane.window_cost_ns) / static_cast<double>(open_ns));
    spend(kind, dotnet::events::kSessionCostNs + EventBudget::cost_of_ending_ns(rate, 80 * kMillisecond));
    lane = {turn.window_ns > 0 ? std::optional(turn) : std::nullopt, now_ns + turn.gap_ns, 0, lane.missed_ns};
  }

  void spend(size_t kind, int64_t cost_ns) {
    budget.spend(kind, cost_ns);
    spent_ns += cost_ns;
  }

  EventBudget budget{2, 0.02, 0, 1};
  std::array<Lane, 2> lanes;
  int64_t now_ns = 0;
  int64_t spent_ns = 0;
};

TEST(EventBudget, CheapEventsAndOneBurstHaveNoGap) {
  EventSimulation target;
  target.run(30, [&](size_t) { return target.now_ns / (10 * kMillisecond) == 500 ? 0.5 : 0.005; });
  EXPECT_EQ(target.lanes[0].missed_ns + target.lanes[1].missed_ns, 0);
}

TEST(EventBudget, AStormIsHeldDownAloneAndTheGapsEndWithIt) {
  EventSimulation target;
  const double share = target.run(60, [](size_t kind) { return kind == 0 ? 0.6 : 0.002; });
  EXPECT_LT(share, 0.02);
  EXPECT_GT(share, 0.01);
  EXPECT_EQ(target.lanes[1].missed_ns, 0);
  target.run(20, [](size_t) { return 0.002; });
  target.run(20, [](size_t) { return 0.002; });
  EXPECT_EQ(target.lanes[0].missed_ns, 0);
}

TEST(EventBudget, StormsLeaveHalfToCostlySamples) {
  EventSimulation target;
  EXPECT_LT(target.run(120, [](size_t) { return 0.4; }, 0.01), 0.01);
}

TEST(EventBudget, StormsThatComeAndGoAreHeldDownToo) {
  EventSimulation target;
  EXPECT_LT(target.run(300,
                       [&](size_t kind) {
                         return kind == 0 && target.now_ns % (2 * kSecond) < kSecond / 5 ? 0.7 : 0;
                       }),
            0.02);
}

TEST(EventBudget, IdleWindowsThatMissedWorkDoNotEndTheGaps) {
  EventBudget budget(1, 0.02, 0, 1);
  budget.advance(1.0, 0, kSecond);
  for (int window = 0; window < 10; ++window) EXPECT_GT(budget.next_turn(0, 0, true).window_ns, 0);
  EXPECT_EQ(budget.next_turn(0, 0, false).window_ns, 0);
}

}  // namespace
}  // namespace hotprobe::dotnet::live

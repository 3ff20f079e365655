#include "analysis/diff.h"

#include <gmock/gmock.h>

#include <random>

#include "profile/units.h"
#include "support/recordings.h"
#include "support/runtime_tables.h"

namespace hotprobe::analysis {
namespace {

using namespace profile;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::Script;

Recording totals_of(int64_t seconds, const std::map<std::string, uint32_t>& samples) {
  Script script;
  for (const auto& [stack, count] : samples) {
    script.recording.samples.push_back(
        {.weight = count * Script::kCpuPeriodNs, .stack = script.stack(stack), .count = count});
  }
  script.recording.end_ns += seconds * kSecond;
  return script.recording;
}

Diff compare(const Recording& before, const Recording& after, std::optional<Basis> wish = std::nullopt,
             Event event = Event::cpu) {
  const Comparand earlier(testing::frame_rules(), before), later(testing::frame_rules(), after);
  return diff(earlier, later, event, choose_basis(before, after, event, wish).value());
}

std::vector<std::string> changes_of(const Diff& result) {
  std::vector<std::string> rows;
  for (const MethodDiff& row : result.rows) {
    if (!row.noise())
      rows.push_back(fmt::format("{} {:+.0f}", row.frame.name(), row.total.delta() / Script::kCpuPeriodNs));
  }
  return rows;
}

// A service whose methods follow Zipf's law, and spend their time in a library that they share.
class Service {
 public:
  struct Shape {
    double load = 1;
    double dearness = 1;   // of Shop.Price, which has 20% of the time at 1
    int longest_call = 1;  // in samples
  };

  Service() {
    script_.thread("worker");
    double sum = 0;
    for (int i = 0; i < kMethods; ++i) sum += 1.0 / (i + 2);
    for (int i = 0; i <= kMethods; ++i) {
      const std::string method = i == kMethods ? "Shop.Price" : fmt::format("Shop.Step{}", i);
      for (int leaf = 0; leaf < 4; ++leaf) {
        stacks_.push_back(script_.stack(fmt::format("System.Pool.Run;Shop.Route{};{};System.Lib.F{}", i % 7,
                                                    method, (i * 3 + leaf) % 40)));
        shares_.push_back((i == kMethods ? 0.2 : 0.8 / (i + 2) / sum) / 4);
      }
    }
  }

  // About 10,000 samples, however long that takes under the load.
  Recording record(const Shape& shape) {
    Recording recording = script_.recording;
    const auto duration_ns = static_cast<int64_t>(100 * kSecond / shape.load);
    recording.end_ns += duration_ns;
    recording.usage.requests = 50'000;
    for (size_t i = 0; i < stacks_.size(); ++i) {
      const double mean = 10'000 * shares_[i] * (i + 4 >= stacks_.size() ? shape.dearness : 1);
      const int length = i % 3 == 0 ? shape.longest_call : 1;
      for (int calls = std::poisson_distribution(mean / length)(random_); calls > 0; --calls) {
        const int64_t time_ns = recording.start_ns + static_cast<int64_t>(random_() % duration_ns);
        recording.samples.insert(recording.samples.end(), length,
                                 {time_ns, Script::kCpuPeriodNs, /*thread=*/0, stacks_[i]});
      }
    }
    return recording;
  }

 private:
  static constexpr int kMethods = 100;
  Script script_;
  std::vector<StackId> stacks_;
  std::vector<double> shares_;
  std::mt19937_64 random_{1};
};

TEST(Comparand, SpreadsAWallSampleFromBeforeTheStartOverItsSlices) {
  Script script;
  const ThreadIndex thread = script.thread("worker");
  script.wall(thread, "Shop.Pay", 4);
  script.wall(thread, "Shop.Ship", 1);
  script.recording.start_ns += Script::kWallPeriodNs;
  const Comparand side(testing::frame_rules(), script.recording);
  int64_t sum_ns = 0;
  for (const Comparand::Slice* slice : side.slices(Event::wall)) {
    for (const auto& [node, tally] : *slice) sum_ns += tally.weight;
  }
  EXPECT_EQ(sum_ns, 5 * Script::kWallPeriodNs);
  EXPECT_TRUE(side.slices(Event::wall).back()->empty()) << "none is without a time";
}

TEST(Diff, FindsNoChangeIn95Of100ComparisonsOfAServiceWithItself) {
  Service service;
  for (const int longest_call : {1, 20}) {
    std::map<Basis, int> alarms;
    Comparand before(testing::frame_rules(), service.record({.longest_call = longest_call}));
    for (int round = 1; round <= 100; ++round) {
      Comparand after(testing::frame_rules(),
                      service.record({.load = round % 2 == 0 ? 1.0 : 2.0, .longest_call = longest_call}));
      for (const Basis basis : {Basis::request, Basis::share})
        alarms[basis] += changes_of(diff(before, after, Event::cpu, basis)).empty() ? 0 : 1;
      before = std::move(after);
    }
    for (const auto& [basis, count] : alarms) EXPECT_LE(count, 5) << to_string(basis) << ", " << longest_call;
  }
}

TEST(Diff, PutsAFifthThatBecame15PercentDearerFirstUnderAnyLoad) {
  Service service;
  int first = 0, marked = 0;
  for (int round = 0; round < 50; ++round) {
    const Comparand before(testing::frame_rules(), service.record({}));
    const Comparand after(testing::frame_rules(),
                          service.record({.load = round % 2 == 0 ? 0.5 : 2, .dearness = 1.15}));
    for (const Basis basis : {Basis::request, Basis::share}) {
      const MethodDiff top = diff(before, after, Event::cpu, basis).rows.front();
      const bool is_first = top.frame.name() == "Shop.Price" && top.as_user_leaf.delta() > 0;
      first += is_first ? 1 : 0;
      marked += is_first && !top.noise() ? 1 : 0;
    }
  }
  EXPECT_GE(first, 95);
  EXPECT_GE(marked, 65);
}

TEST(Diff, SaysTheChangeThatItFindsHalfOfTheTime) {
  const Recording before = totals_of(1, {{"A", 4000}, {"B", 3000}, {"C", 2000}, {"Tenth", 1000}});
  const double smallest = compare(before, before).smallest[0].change;
  const auto grown = [&](double change) {
    const auto count = static_cast<uint32_t>(1000 * (1 + change));
    return changes_of(
        compare(before, totals_of(1, {{"A", 4000}, {"B", 3000}, {"C", 2000}, {"Tenth", count}})));
  };
  EXPECT_EQ(grown(smallest * 1.1).size(), 1);
  EXPECT_EQ(grown(smallest * 0.9).size(), 0);
}

TEST(Diff, ByShareBlamesOnlyWhatChanged) {
  const Recording before = totals_of(10, {{"Large", 6000}, {"Middle", 3000}, {"Small", 1000}});
  const Diff result = compare(before, totals_of(10, {{"Large", 6000}, {"Middle", 1500}, {"Small", 500}}));
  EXPECT_EQ(result.basis, Basis::share);
  EXPECT_THAT(changes_of(result), ElementsAre("Large +3000"));
}

TEST(Diff, ByShareSeesTheLargestMethodGrow) {
  const Diff result = compare(totals_of(10, {{"Large", 3000}, {"One", 500}, {"Two", 500}}),
                              totals_of(10, {{"Large", 6000}, {"One", 500}, {"Two", 500}}));
  EXPECT_THAT(changes_of(result), ElementsAre("Large +3000"));
}

TEST(Diff, TakesTheLoadOfLocksFromTheCpuSamples) {
  const auto with_waits = [](uint32_t load, uint32_t waits) {
    Recording recording = totals_of(10, {{"A", 600 * load}, {"B", 400 * load}});
    recording.samples.push_back({.weight = waits * Script::kCpuPeriodNs,
                                 .stack = recording.samples[0].stack,
                                 .count = waits,
                                 .event = Event::lock});
    return recording;
  };
  EXPECT_THAT(changes_of(compare(with_waits(1, 100), with_waits(2, 900), std::nullopt, Event::lock)),
              ElementsAre("A +700"));
  EXPECT_THAT(changes_of(compare(with_waits(1, 1000), with_waits(2, 2000), std::nullopt, Event::lock)),
              ElementsAre());
}

TEST(Diff, ByRequestSeesWhatSharesCannot) {
  Recording before = totals_of(10, {{"Only", 3000}}), after = totals_of(10, {{"Only", 2400}});
  before.usage.requests = 1000;
  after.usage.requests = 600;
  EXPECT_THAT(changes_of(compare(before, after)), ElementsAre("Only +600"));
  EXPECT_THAT(describe_basis(compare(before, after)), HasSubstr("1,000 before and 600 after"));
  EXPECT_THAT(changes_of(compare(before, after, Basis::duration)), ElementsAre("Only -600"));
  EXPECT_THAT(changes_of(compare(before, after, Basis::share)), ElementsAre());
}

TEST(Diff, ShowsASlightlySlowerMachineOnlyOverall) {
  Recording before = totals_of(10, {{"A", 60'000}, {"B", 40'000}});
  Recording after = totals_of(10, {{"A", 64'800}, {"B", 43'200}});
  before.usage.requests = after.usage.requests = 1000;
  EXPECT_THAT(changes_of(compare(before, after)), ElementsAre());
  EXPECT_FALSE(compare(before, after).overall.noise);
}

TEST(Diff, ByDurationMarksWhatCameAndWent) {
  const Diff result =
      compare(totals_of(10, {{"Same", 300}, {"Grows", 100}, {"Goes", 50}}),
              totals_of(20, {{"Same", 620}, {"Grows", 500}, {"Comes", 80}, {"Rare", 2}}), Basis::duration);
  EXPECT_THAT(changes_of(result), ElementsAre("Grows +300", "Goes -100", "Comes +80"));
  EXPECT_EQ(result.rows[1].presence, Presence::vanished);
  EXPECT_EQ(result.rows[2].presence, Presence::appeared);
}

TEST(Diff, LeavesIdleTimeOutOfWallTime) {
  const auto pool = [](uint32_t busy) {
    Script script;
    script.wall(script.thread("a"), "Shop.Query", busy);
    script.wall(script.thread("b"), "[idle]", 4000 - busy);
    script.recording.usage.requests = busy;
    return script.recording;
  };
  EXPECT_THAT(changes_of(compare(pool(1000), pool(3000), std::nullopt, Event::wall)), ElementsAre());
}

TEST(Diff, LeavesOutThePoolsSpinningForWork) {
  const auto service = [](uint32_t spins) {
    return totals_of(10,
                     {{"Shop.A", 2000},
                      {"Shop.B", 1000},
                      {"System.Threading.LowLevelLifoSemaphore.Wait;System.Threading.Thread.Yield", spins}});
  };
  EXPECT_THAT(changes_of(compare(service(5000), service(500))), ElementsAre());
  EXPECT_EQ(changes_of(compare(service(5000), service(500), Basis::duration)).size(), 2);
}

TEST(Diff, SaysWhyASideCannotBeComparedThatWay) {
  Recording counts = totals_of(1, {{"A", 1}});
  counts.engine += kPlainCountsSuffix;
  const Recording timed = totals_of(1, {{"A", 1}}), untimed = totals_of(0, {{"A", 1}});
  const auto refusal = [&](const Recording& after, Basis basis) {
    return choose_basis(timed, after, Event::cpu, basis).error().message;
  };
  EXPECT_EQ(refusal(timed, Basis::request), "the first side has no count of requests");
  EXPECT_EQ(refusal(untimed, Basis::duration), "the second side has no duration");
  EXPECT_THAT(refusal(counts, Basis::duration), HasSubstr("different units"));
}

TEST(Comparand, KeepsEveryWeightInItsSlices) {
  testing::for_seeds(50, [](testing::Random& random) {
    const Recording recording = testing::random_recording(random);
    const Comparand side(testing::frame_rules(), recording);
    for (const Event event : {Event::cpu, Event::wall}) {
      Tally given, kept;
      for (const Sample& sample : recording.samples) {
        if (sample.event == event) given += {sample.weight, sample.count};
      }
      for (const Comparand::Slice* slice : side.slices(event)) {
        for (const auto& [node, tally] : *slice) kept += tally;
      }
      EXPECT_EQ(kept, given);
    }
  });
}

}  // namespace
}  // namespace hotprobe::analysis

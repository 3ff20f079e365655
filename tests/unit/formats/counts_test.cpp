// Which sample types of an import are read, and how many samples it is said to have.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <protozero/pbf_writer.hpp>

#include "base/clock.h"
#include "formats/pprof.h"
#include "imports.h"
#include "profile/units.h"
#include "support/property.h"

namespace hotprobe::formats {
namespace {

using namespace profile;
using ::testing::Contains;
using ::testing::ElementsAre;
using testing::for_seeds;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::Random;

Recording folded_of(const std::vector<int64_t>& weights) {
  std::string text;
  for (size_t i = 0; i < weights.size(); ++i) text += fmt::format("main;f{} {}\n", i, weights[i]);
  return decoded(text).value();
}

// Most stacks of a real profile are rare, and a few are frequent.
std::vector<uint32_t> random_counts(Random& random) {
  std::vector<uint32_t> counts(30 + random.below(200));
  for (uint32_t& count : counts) count = random.one_in(3) ? 1 + random.below(1 << random.below(14)) : 1;
  return counts;
}

TEST(FoldedCounts, CountsStayCounts) {
  for_seeds(100, [](Random& random) {
    const std::vector<uint32_t> counts = random_counts(random);
    const Recording recording = folded_of({counts.begin(), counts.end()});
    EXPECT_EQ(counts_of(recording), counts);
    EXPECT_THAT(recording.note_texts(), IsEmpty());
  });
  EXPECT_THAT(counts_of(folded_of({6000, 3000, 1000})), ElementsAre(6000, 3000, 1000));
  EXPECT_THAT(counts_of(folded_of({5, 3011, 6057, 9013})), ElementsAre(5, 3011, 6057, 9013));
  EXPECT_THAT(counts_of(folded_of({8017, 6029, 4967, 3013, 1987})),
              ElementsAre(8017, 6029, 4967, 3013, 1987));
}

TEST(FoldedCounts, MicrosecondsOfOnePeriodGiveTheTrueCounts) {
  for_seeds(200, [](Random& random) {
    const double period_us = 1e6 / static_cast<double>(1 + random.below(999));
    std::vector<uint32_t> counts = random_counts(random);
    // Also without any rare stack.
    if (random.one_in(2)) counts = {211, 907, static_cast<uint32_t>(1000 + random.below(1000)), 1801};
    std::vector<int64_t> weights;
    weights.reserve(counts.size());
    for (const uint32_t count : counts) weights.push_back(std::llround(count * period_us));
    EXPECT_EQ(counts_of(folded_of(weights)), counts);
  });
  const Recording few = folded_of({20202, 30303, 40404});
  EXPECT_THAT(counts_of(few), ElementsAre(2, 3, 4));
  EXPECT_THAT(few.note_texts(), ElementsAre(HasSubstr("multiples of 10,101")));
}

TEST(FoldedCounts, UnevenWeightsGiveAnEstimateThatSaysSo) {
  for_seeds(100, [](Random& random) {
    const std::vector<uint32_t> counts = random_counts(random);
    std::vector<int64_t> weights;
    weights.reserve(counts.size());
    for (const uint32_t count : counts) weights.push_back(count * (9500 + random.below(1000)));
    weights.push_back(1);
    const Recording recording = folded_of(weights);
    const auto sum = [](const std::vector<uint32_t>& all) {
      return std::reduce(all.begin(), all.end(), 0.0);
    };
    EXPECT_NEAR(sum(counts_of(recording)) / sum(counts), 1, 0.1);
    EXPECT_THAT(recording.note_texts(), ElementsAre(HasSubstr("are estimates")));
    EXPECT_EQ(decoded(written(write_pprof, recording))->note_texts(), recording.note_texts());
  });
}

TEST(FoldedCounts, TwoCountsALineAreRefused) {
  EXPECT_THAT(error_of("main;a 30 10\nmain;x;a 5 7\n"), HasSubstr("two counts"));
  EXPECT_EQ(error_of("main;lambda 1 10\nmain;a 7\n"), "accepted");
  EXPECT_EQ(error_of("worker 1;line 30 10\n"), "accepted");
}

struct Series {
  std::string type;
  std::string unit;
  std::array<uint64_t, 2> values{};
};

// Two records, without frames.
Recording pprof_of(const std::vector<Series>& columns, const Series& period) {
  std::string bytes;
  protozero::pbf_writer profile(bytes);
  std::vector<std::string> strings{""};
  const auto add_type = [&](uint32_t field, const Series& series) {
    protozero::pbf_writer message(profile, field);
    message.add_uint64(1, strings.size());
    message.add_uint64(2, strings.size() + 1);
    strings.insert(strings.end(), {series.type, series.unit});
  };
  for (const Series& column : columns) add_type(1, column);
  add_type(11, period);
  profile.add_uint64(12, period.values[0]);
  for (const size_t record : {0, 1}) {
    protozero::pbf_writer sample(profile, 2);
    for (const Series& column : columns) sample.add_uint64(2, column.values[record]);
  }
  for (const std::string& text : strings) profile.add_string(6, text);
  return decoded(bytes).value();
}

TEST(PprofCounts, APeriodIsBelievedOnlyIfItFits) {
  const Series cpu{"cpu", "nanoseconds", {30'000'000, 20'000'000}};
  EXPECT_THAT(counts_of(pprof_of({cpu}, {"cpu", "nanoseconds", {1}})), ElementsAre(3, 2));
  EXPECT_THAT(counts_of(pprof_of({cpu}, {"cpu", "nanoseconds", {700'000}})), ElementsAre(3, 2));
  EXPECT_THAT(counts_of(pprof_of({cpu}, {"cpu", "nanoseconds", {1'000'000}})), ElementsAre(30, 20));
}

TEST(PprofCounts, TheTypesOfPyroscopeAndDatadogAreRead) {
  for (const std::string mark : {"_", "-"}) {
    const Recording recording = pprof_of({{"wall" + mark + "time", "nanoseconds", {7'000'001, 9'000'003}},
                                          {"cpu", "nanoseconds", {30'000'000, 20'000'000}},
                                          {"cpu" + mark + "samples", "count", {7, 5}},
                                          {"alloc" + mark + "samples", "count", {4, 0}},
                                          {"alloc" + mark + "size", "bytes", {4096, 0}},
                                          {"lock" + mark + "count", "count", {0, 9}},
                                          {"lock" + mark + "time", "nanoseconds", {0, 7'000'000}},
                                          {"exception", "count", {2, 3}},
                                          {"inuse" + mark + "space", "bytes", {1, 1}}},
                                         {"cpu", "nanoseconds", {1}});
    EXPECT_EQ(weights_of(recording, Event::wall)[""], 16'000'004);
    EXPECT_EQ(weights_of(recording, Event::alloc)[""], 4096);
    EXPECT_EQ(weights_of(recording, Event::lock)[""], 7'000'000);
    EXPECT_THAT(counts_of(recording), ElementsAre(7, 5));
    EXPECT_THAT(counts_of(recording, Event::wall), ElementsAre(1, 1));
    EXPECT_THAT(counts_of(recording, Event::alloc), ElementsAre(4));
    EXPECT_THAT(counts_of(recording, Event::lock), ElementsAre(9));
    EXPECT_THAT(counts_of(recording, Event::exception), ElementsAre(2, 3));
    EXPECT_THAT(recording.note_texts(),
                Contains("left out are sample types that no event stands for: inuse" + mark + "space/bytes"));
  }
}

TEST(PprofCounts, GosObjectsAreScaledBackToSamples) {
  // Ten samples of 64 bytes, and three objects so large that all were sampled.
  const Recording recording = pprof_of({{"alloc_objects", "count", {81'925, 3}},
                                        {"alloc_space", "bytes", {81'925 * 64, 300 << 20}},
                                        {"inuse_objects", "count"},
                                        {"inuse_space", "bytes"}},
                                       {"space", "bytes", {512 << 10}});
  EXPECT_THAT(counts_of(recording, Event::alloc), ElementsAre(10, 3));
  EXPECT_THAT(recording.note_texts(), ElementsAre(HasSubstr("inuse_objects/count, inuse_space/bytes")));
}

TEST(PprofCounts, BareCountsBecomeTimeByTheirPeriod) {
  const Recording recording = pprof_of({{"samples", "count", {3, 2}}}, {"cpu", "nanoseconds", {50'000'000}});
  EXPECT_EQ(unit_of(recording, Event::cpu), Unit::nanoseconds);
  EXPECT_EQ(weights_of(recording)[""], 250 * kMillisecond);
  EXPECT_THAT(counts_of(recording), ElementsAre(3, 2));
}

}  // namespace
}  // namespace hotprobe::formats

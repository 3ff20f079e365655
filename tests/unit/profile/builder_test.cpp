#include "profile/builder.h"

#include "support/property.h"

namespace hotprobe::profile {
namespace {

TEST(Builder, AThreadThatStaysAsItIsGetsOneSampleAChunk) {
  RecordingBuilder builder(0, "probe", {Event::wall}, {});
  const auto thread = builder.add_thread({.name = "sleeper"});
  builder.marker_frame("unused");
  const std::array stack{builder.marker_frame("sleep")};
  for (int64_t time_ns = 10; time_ns < 100; time_ns += 10) {
    builder.observe_wall(thread, time_ns, stack, ThreadState::waiting);
    builder.count_wall_tick();
  }
  const Recording first = builder.cut(100);
  ASSERT_EQ(first.samples.size(), 1U);
  EXPECT_EQ(first.samples[0].weight, 90);
  EXPECT_EQ(first.samples[0].count, 9U);
  EXPECT_EQ(first.frames.size(), 1U);

  builder.end_thread(thread, 130, true);
  const Recording second = builder.cut(200);
  EXPECT_EQ(second.samples.at(0).weight, 30);
  EXPECT_EQ(second.frames.at(0).function, "sleep");
  EXPECT_EQ(second.threads.at(0).id, first.threads.at(0).id);
  EXPECT_TRUE(second.threads.at(0).end_exact);
}

TEST(Builder, WallSamplesTileTimeEvenIfTheyArriveAfterACut) {
  testing::for_seeds(200, [](testing::Random& random) {
    RecordingBuilder builder(0, "probe", {Event::wall}, {});
    const auto thread = builder.add_thread({});
    int64_t covered_ns = 0;
    uint64_t looks = 0;
    const auto cut = [&](int64_t time_ns) {
      for (const Sample& sample : builder.cut(time_ns).samples) {
        EXPECT_EQ(sample.time_ns, covered_ns);
        covered_ns += sample.weight;
        looks += sample.count;
      }
    };
    for (int64_t time_ns = 0; time_ns < 1000; time_ns += 10) {
      builder.observe_wall(thread, time_ns, std::array{builder.marker_frame(random.one_in(3) ? "a" : "b")},
                           ThreadState::running);
      builder.count_wall_tick();
      if (random.one_in(10)) cut(time_ns + 25);
    }
    cut(2000);
    EXPECT_EQ(covered_ns, 2000);
    EXPECT_EQ(looks, 100U);
  });
}

}  // namespace
}  // namespace hotprobe::profile

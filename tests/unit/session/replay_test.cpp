#include "session/replay.h"

#include <gmock/gmock.h>

#include "profile/validate.h"
#include "support/recordings.h"

namespace hotprobe::session {
namespace {

using profile::Event;
using profile::Recording;
using testing::Script;

constexpr profile::Rates kSessionRates{.cpu_hz = 100, .wall_hz = 10};

Batch batch_of(Recording chunk) {
  return {{kSessionRates, {1000, 100, 10}, unix_from_monotonic(0)}, std::move(chunk)};
}

Recording replayed(const Recording& chunk, profile::Rates rates, uint64_t seed, int64_t start_ns = 0) {
  profile::RecordingBuilder builder(std::max(start_ns, chunk.start_ns), "", {}, {});
  Replay(builder, start_ns, seed).add(batch_of(chunk), rates);
  return builder.cut(chunk.end_ns);
}

struct Sum {
  int64_t weight = 0;
  int64_t count = 0;
};

// Of the samples with that leaf, or of all.
Sum sum_of(const Recording& chunk, Event event, std::string_view leaf = "") {
  Sum sum;
  for (const profile::Sample& sample : chunk.samples) {
    if (sample.event != event || !chunk.frames[chunk.stacks[sample.stack].frame].function.contains(leaf))
      continue;
    sum.weight += sample.weight;
    sum.count += sample.count;
  }
  return sum;
}

TEST(Replay, ALowerCpuRateKeepsTheTotalAndFavoursNoThreadThatTakesTurns) {
  Script script;
  const auto first = script.thread("first");
  const auto second = script.thread("second");
  for (int turn = 0; turn < 2000; ++turn) {
    script.cpu(first, "A.Even", 1);
    script.cpu(second, "A.Odd", 1);
  }
  testing::for_seeds(20, [&](testing::Random& random) {
    const Recording half = replayed(script.recording, {.cpu_hz = 50}, random.any());
    EXPECT_EQ(sum_of(half, Event::cpu).weight, 40 * kSecond);
    EXPECT_EQ(sum_of(half, Event::cpu).count, 2000);
    EXPECT_NEAR(sum_of(half, Event::cpu, "Even").count, 1000, 100);
  });
  EXPECT_EQ(sum_of(replayed(script.recording, kSessionRates, 1), Event::cpu, "Even").count, 2000);
}

TEST(Replay, WallTimeIsLookedAtAsOftenAsTheSubscriberAsks) {
  Script script;
  const auto thread = script.thread("main");
  script.cpu(thread, "A.Work", 10);
  for (int turn = 0; turn < 1000; ++turn) {
    script.wall(thread, "A.Short", 1);
    script.wall(thread, "A.Long", 3);
  }
  const Recording slow = replayed(script.recording, {.wall_hz = 2}, 1);
  EXPECT_EQ(sum_of(slow, Event::cpu).count, 0);
  EXPECT_EQ(sum_of(slow, Event::wall).weight, 400 * kSecond);
  EXPECT_NEAR(sum_of(slow, Event::wall).count, 800, 40);
  EXPECT_NEAR(sum_of(slow, Event::wall, "Long").weight, 300 * kSecond, 30 * kSecond);
}

TEST(Replay, ALateSubscriberGetsNothingFromBeforeItCame) {
  Script script;
  const auto thread = script.thread("main");
  script.cpu(thread, "A.Before", 100);
  script.cpu(thread, "A.After", 100);
  script.wall(thread, "A.Wait", 20);
  script.recording.threads[script.thread("gone")].ended = true;
  const Recording late = replayed(script.recording, kSessionRates, 1, Script::kStartNs + kSecond);
  EXPECT_EQ(sum_of(late, Event::cpu).count, 100);
  EXPECT_EQ(sum_of(late, Event::cpu, "After").count, 100);
  EXPECT_EQ(sum_of(late, Event::wall).weight, kSecond);
  EXPECT_EQ(late.threads.size(), 1U);
}

TEST(Replay, AThreadThatTheSubscriberKnowsStaysOneAndTheCostIsShared) {
  Script script;
  script.cpu(script.thread("main"), "A.Work", 10);
  script.recording.threads[0].ns_id = 7;
  profile::RecordingBuilder builder(Script::kStartNs, "", {}, {});
  builder.add_thread({.ns_id = 7});
  Replay replay(builder, 0, 1);
  replay.add(batch_of(script.recording), kSessionRates);
  const profile::Cost cost = replay.add(batch_of(script.recording), {.cpu_hz = 10});
  EXPECT_EQ(cost.total_ns(), 101);
  const Recording chunk = builder.cut(script.recording.end_ns);
  ASSERT_EQ(chunk.threads.size(), 1U);
  EXPECT_EQ(chunk.threads[0].name, "main");
}

TEST(Protocol, ABatchArrivesWholeOrIsRefused) {
  testing::for_seeds(300, [](testing::Random& random) {
    const Batch batch = batch_of(testing::random_recording(random));
    const std::string bytes = encode_batch(batch).value();
    EXPECT_EQ(decode_batch(bytes).value().chunk, batch.chunk);
    if (const auto damaged = decode_batch(random.damaged(bytes))) {
      EXPECT_TRUE(profile::Validator().check(damaged->chunk));
    }
  });
  EXPECT_FALSE(decode_request(bytes_of(Request{.protocol = kProtocol + 1})));
  EXPECT_FALSE(decode_rates(bytes_of(profile::Rates{.cpu_hz = 1e9})));
}

}  // namespace
}  // namespace hotprobe::session

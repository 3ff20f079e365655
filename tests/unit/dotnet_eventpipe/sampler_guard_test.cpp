#include "dotnet/eventpipe/sampler_guard.h"

#include <gmock/gmock.h>

#include "dotnet/eventpipe/code_event_ids.h"
#include "support/payload.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

using ::testing::HasSubstr;

constexpr uint64_t kSampler = 1;
constexpr uint64_t kCollector = 2;

// Times are milliseconds.
struct Runtime {
  Runtime() { pauses.on_start({.ticks_per_second = 1000}); }

  void send(uint32_t id, uint64_t thread, int64_t time) {
    const nettrace::EventType type{.provider = std::string(kClrProvider), .id = id};
    const std::string reason = payload::packed(thread == kSampler ? 0 : 1);
    pauses.on_event({.type = &type, .ticks = time, .thread = thread, .payload = reason});
  }
  void suspend(uint64_t thread, int64_t time) { send(9, thread, time); }
  void restart(uint64_t thread, int64_t time) { send(3, thread, time); }

  Pauses pauses;
};

TEST(Pauses, WaitingForACollectionIsNotTheSamplersPause) {
  Runtime runtime;
  runtime.suspend(kCollector, 0);
  runtime.suspend(kSampler, 1);
  runtime.restart(kCollector, 3000);
  runtime.restart(kSampler, 3002);
  runtime.suspend(kSampler, 3003);
  runtime.restart(kSampler, 3008);
  EXPECT_EQ(runtime.pauses.count(), 2);
  EXPECT_EQ(runtime.pauses.total_ns(), 7 * kMillisecond);
  EXPECT_EQ(runtime.pauses.longest_ns(), 5 * kMillisecond);
  EXPECT_EQ(runtime.pauses.harm(), "");
}

TEST(Pauses, ALongOneIsHarmAndAnEndlessOneIsReported) {
  Runtime runtime;
  runtime.suspend(kSampler, 0);
  EXPECT_THAT(runtime.pauses.describe(), HasSubstr("end was not seen"));
  runtime.restart(kSampler, 1500);
  EXPECT_THAT(runtime.pauses.harm(), HasSubstr("for 1.50 s"));
}

TEST(Pauses, ManyShortOnesAreHarmIfTheyLeaveNoTime) {
  for (const int64_t pause : {10, 19}) {
    Runtime runtime;
    for (int64_t time = 0; time < 6000; time += 20) {
      runtime.suspend(kSampler, time);
      runtime.restart(kSampler, time + pause);
    }
    EXPECT_EQ(runtime.pauses.harm().contains("95% of the time"), pause == 19);
    EXPECT_EQ(runtime.pauses.harm().empty(), pause == 10);
  }
}

}  // namespace
}  // namespace hotprobe::dotnet::eventpipe

#include <gmock/gmock.h>

#include "analysis/hot_stacks.h"
#include "analysis/quality.h"
#include "support/recordings.h"

namespace hotprobe::analysis {
namespace {

using namespace profile;
using ::testing::ElementsAre;
using testing::Script;

std::vector<std::string> entry_methods(const Recording& recording, const HotStackOptions& options = {}) {
  std::vector<std::string> names;
  for (const HotStack& row : hot_stacks(recording, options)) {
    names.push_back(recording.frames[recording.stacks[row.stack].frame].name());
  }
  return names;
}

TEST(Quality, CountsSamplesNotRows) {
  Script script;
  const ThreadIndex thread = script.thread("main");
  script.wall(thread, "A.Unknown", 3);
  script.wall(thread, "A.Unknown;A.Stripped", 4);
  script.wall(thread, "[truncated];A.a;A.b", 5);
  script.recording.frames[0].kind = FrameKind::unknown;
  script.recording.frames[1].kind = FrameKind::stripped;
  script.recording.losses = {{.count = 2}, {.count = 6}};
  EXPECT_EQ(quality_of(script.recording), (Quality{12, 8, 5, 3, 4, false}));
}

TEST(HotStacks, FindsTheStayAndLeavesOutWhatOnlyContainsIt) {
  Script script;
  for (const uint32_t looks : {40, 10}) script.wall(script.thread("t"), "A.Main;A.Run;A.Slow", looks);
  const std::vector<HotStack> rows = hot_stacks(script.recording);
  ASSERT_THAT(entry_methods(script.recording), ElementsAre("A.Slow"));
  EXPECT_EQ(rows[0].size, 3);
  EXPECT_EQ(rows[0].threads, 2);
  EXPECT_EQ(rows[0].total_ns, 5 * kSecond);
  EXPECT_EQ(rows[0].longest_ns, 4 * kSecond);
}

TEST(HotStacks, AStayLastsWhileCalleesAndLinesChange) {
  Script script;
  const ThreadIndex thread = script.thread("t");
  script.wall(thread, "A.Main;A.Before", 1);
  for (int i = 0; i < 20; ++i) {
    script.wall(thread, "A.Main;A.Loop:1;A.a", 1);
    script.wall(thread, "A.Main;A.Loop:2;A.b", 1);
  }
  ASSERT_THAT(entry_methods(script.recording), ElementsAre("A.Loop", "A.Main"));
  EXPECT_EQ(hot_stacks(script.recording)[0].longest_ns, 4 * kSecond);
}

TEST(HotStacks, KeepsIdlePoolThreadsOutOfTheWay) {
  Script script;
  script.wall(script.thread("pool"),
              "System.Threading.PortableThreadPool.WorkerThread.WorkerThreadStart;"
              "System.Threading.LowLevelLifoSemaphore.Wait",
              50);
  script.wall(script.thread("finalizer"), "[native code]", 40);
  script.wall(script.thread("main"), "A.Main;System.Threading.Thread.Sleep", 5);
  EXPECT_THAT(entry_methods(script.recording), ElementsAre("System.Threading.Thread.Sleep"));
  EXPECT_EQ(entry_methods(script.recording, {.include_idle = true}).size(), 3);
}

}  // namespace
}  // namespace hotprobe::analysis

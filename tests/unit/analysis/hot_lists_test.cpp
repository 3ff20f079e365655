#include <gmock/gmock.h>

#include "analysis/summary.h"
#include "analysis/thread_dump.h"
#include "support/recordings.h"
#include "support/runtime_tables.h"

namespace hotprobe::analysis {
namespace {

using namespace profile;
using ::testing::ElementsAre;
using testing::Script;

std::vector<std::string> entry_methods(const Recording& recording, const HotStackOptions& options = {}) {
  std::vector<std::string> names;
  for (const HotStack& row : hot_stacks(recording, testing::frame_rules(), options)) {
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
  const std::vector<HotStack> rows = hot_stacks(script.recording, testing::frame_rules());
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
  EXPECT_EQ(hot_stacks(script.recording, testing::frame_rules())[0].longest_ns, 4 * kSecond);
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

Summary summary_of(const Recording& recording, const SummaryOptions& options = {}) {
  Summary summary(testing::frame_rules(), options);
  summary.add(recording);
  return summary;
}

TEST(HotMethods, CountRecursionOnceAndMergeLinesUnlessAsked) {
  Script script;
  const ThreadIndex thread = script.thread("t");
  script.cpu(thread, "A.Main;A.f:1;A.f:2", 3);
  script.cpu(thread, "A.Main;A.f:1;System.String.Concat", 1);
  const std::vector<HotMethod> methods = summary_of(script.recording).methods(Event::cpu);
  ASSERT_EQ(methods.size(), 3);
  EXPECT_EQ(methods[0].frame.name(), "A.f");
  EXPECT_EQ(methods[0].self, (Tally{3 * Script::kCpuPeriodNs, 3}));
  EXPECT_EQ(methods[0].total.samples, 4);
  EXPECT_EQ(methods[0].as_user_leaf.samples, 4);
  const auto lines = summary_of(script.recording, {.detail = CallTree::Detail::lines}).methods(Event::cpu);
  ASSERT_EQ(lines.size(), 4);
  EXPECT_EQ(lines[0].frame.line, 2);
}

TEST(HotMethods, ChargeTheCompilerButNotTheFrameworkForWhatTheyCall) {
  Script script;
  script.cpu(script.thread("t"),
             "Microsoft.CodeAnalysis.Binder.Bind;Microsoft.Extensions.Log.Write;System.A.b", 3);
  const std::vector<HotMethod> methods = summary_of(script.recording).methods(Event::cpu);
  ASSERT_EQ(methods.size(), 3);
  for (const HotMethod& method : methods)
    EXPECT_EQ(method.as_user_leaf.samples, method.frame.function == "Bind" ? 3 : 0) << method.frame.name();
}

TEST(HotMethods, ChargeWhatIsBuiltIntoPhpToItsCaller) {
  Script script;
  script.cpu(script.thread("t"), "render;preg_match", 3);
  for (Frame& frame : script.recording.frames) {
    frame.kind = FrameKind::script;
    frame.file = frame.function == "render" ? "/a.php" : "";
  }
  const std::vector<HotMethod> methods = summary_of(script.recording).methods(Event::cpu);
  ASSERT_EQ(methods.size(), 2);
  for (const HotMethod& method : methods)
    EXPECT_EQ(method.as_user_leaf.samples, method.frame.function == "render" ? 3 : 0) << method.frame.name();
}

TEST(HotThreads, KnowWhenAThreadRan) {
  Script script;
  script.recording.events = {Event::wall};
  script.wall(script.thread("sleeper"), "A.Sleep", 40);
  const ThreadIndex thread = script.thread("worker");
  script.wall(thread, "A.a", 5, ThreadState::running);
  script.wall(thread, "A.b", 5, ThreadState::running);
  script.wall(thread, "A.Sleep", 30);
  const Summary summary = summary_of(script.recording, {.threads = ThreadTable::Keep::everything});
  const HotThread& worker = *summary.threads().busiest_first()[0];
  const int64_t start = Script::kStartNs;
  EXPECT_THAT(worker.intervals,
              ElementsAre(StateInterval{start, start + kSecond, ThreadState::running},
                          StateInterval{start + kSecond, start + 4 * kSecond, ThreadState::waiting}));
  EXPECT_NEAR(worker.activity.level(0, kSecond), 1, 0.02);
  EXPECT_NEAR(worker.activity.level(kSecond, 4 * kSecond), 0, 0.02);
}

TEST(HotThreads, FindTheHottestLeafAmongMany) {
  Script script;
  const ThreadIndex thread = script.thread("t");
  for (int i = 0; i < 900; ++i) script.cpu(thread, i % 5 == 4 ? "A.Hot" : fmt::format("A.f{}", i), 1);
  const Summary summary = summary_of(script.recording);
  EXPECT_EQ(summary.tree().frames()[summary.threads().busiest_first()[0]->hottest_leaf().value()].name(),
            "A.Hot");
}

TEST(Summary, IsTheSameHoweverTheCaptureIsCut) {
  testing::for_seeds(100, [](testing::Random& random) {
    const Recording whole = testing::random_recording(random);
    Summary pieces(testing::frame_rules(), {.always_cpu_stacks = true});
    for (size_t at = 0; at < whole.samples.size();) {
      Recording chunk = whole;
      const size_t end = std::min<size_t>(whole.samples.size(), at + 1 + random.below(9));
      chunk.samples.assign(whole.samples.begin() + at, whole.samples.begin() + end);
      at = end;
      pieces.add(chunk);
    }
    const auto figures = [](const Summary& summary) {
      std::vector<int64_t> all;
      for (const Event event : {Event::cpu, Event::wall}) {
        for (const HotMethod& row : summary.methods(event))
          all.insert(all.end(), {row.self.weight, row.total.weight});
        for (const HotStack& row : summary.stacks(event, true)) {
          all.insert(all.end(), {row.size, row.threads, row.total_ns, row.longest_ns, row.own_ns});
        }
      }
      return all;
    };
    EXPECT_EQ(figures(pieces), figures(summary_of(whole, {.always_cpu_stacks = true})));
  });
}

TEST(Summary, StaysSmallUnderThreadChurnAndLosesNoTime) {
  constexpr int kChunks = 50;
  constexpr int kThreadsInChunk = 100;
  Summary summary(testing::frame_rules(), {.always_cpu_stacks = true});
  for (int i = 0; i < kChunks; ++i) {
    Script script(Script::kStartNs + i * kSecond);
    for (int j = 0; j < kThreadsInChunk; ++j) {
      script.cpu(script.thread("short"), "A.Work", i == 3 && j == 7 ? 9 : 2);
      script.recording.threads.back().id = i * kThreadsInChunk + j;
      script.recording.threads.back().ended = true;
    }
    summary.add(script.recording);
  }
  const std::vector<const HotThread*> kept = summary.threads().busiest_first();
  EXPECT_LT(kept.size(), 600);
  EXPECT_EQ(kept[0]->thread.id, 307);
  EXPECT_EQ(kept.size() + summary.threads().dropped().threads, kChunks * kThreadsInChunk);
  EXPECT_EQ(summary.total(Event::cpu).samples, 2 * kChunks * kThreadsInChunk + 7);
  EXPECT_EQ(summary.stacks(Event::cpu, false)[0].threads, kChunks * kThreadsInChunk);
}

TEST(Summary, KeepsTheWaitForACoreApartFromRunningAndSleep) {
  Script script;
  const ThreadIndex thread = script.thread("worker");
  script.wall(thread, "A.Sleep", 40);
  script.wall(thread, "A.Work", 10, ThreadState::running);
  script.wall(thread, "A.Work", 20, ThreadState::runnable);
  script.recording.label_sets.push_back({{kMethodLabel, "GET"}, {kPathLabel, "/"}});
  for (Sample& sample : script.recording.samples) sample.labels = 1;
  const Summary summary = summary_of(script.recording);

  const HotThread& row = *summary.threads().busiest_first()[0];
  EXPECT_EQ(std::tuple(row.running_ns, row.runnable_ns, row.waiting_ns),
            std::tuple(kSecond, 2 * kSecond, 4 * kSecond));
  const HotEndpoint endpoint = summary.endpoints().busiest_first()[0];
  EXPECT_EQ(std::tuple(endpoint.wall_ns, endpoint.runnable_ns, endpoint.waiting_ns),
            std::tuple(7 * kSecond, 2 * kSecond, 4 * kSecond));
  const std::vector<HotStack> stacks = hot_stacks(script.recording, testing::frame_rules());
  ASSERT_EQ(stacks.size(), 2);
  EXPECT_EQ(stacks[0].usual_state(), ThreadState::waiting);
  EXPECT_EQ(stacks[1].usual_state(), ThreadState::runnable);
  EXPECT_EQ(stacks[1].runnable_ns, 2 * kSecond);
  const ThreadGroup group = group_threads(summary)[0];
  EXPECT_EQ(std::tuple(group.running, group.runnable), std::tuple(0, 1));
}

TEST(ThreadDump, PutsBusyThreadsFirstAndIdleOnesLast) {
  Script script;
  for (int i = 0; i < 5; ++i) script.wall(script.thread("service"), "[native code]", 3);
  for (int i = 0; i < 3; ++i) script.wall(script.thread("blocked"), "A.Wait", 3);
  const ThreadIndex busy = script.thread("busy");
  script.wall(busy, "A.Work", 3, ThreadState::running);
  script.cpu(busy, "A.Work", 25);
  const Summary summary = summary_of(script.recording);
  std::vector<size_t> sizes;
  for (const ThreadGroup& group : group_threads(summary)) sizes.push_back(group.threads.size());
  EXPECT_THAT(sizes, ElementsAre(1, 3, 5));
}

TEST(ThreadDump, FallsBackOnTheCpuStackWhereThereIsNoWallStack) {
  Script script;
  const ThreadIndex busy = script.thread("busy");
  script.cpu(busy, "A.Spin", 25);
  script.thread("other");
  const Summary summary = summary_of(script.recording);
  const std::vector<ThreadGroup> groups = group_threads(summary);
  ASSERT_EQ(groups.size(), 2);
  EXPECT_EQ(summary.tree().leaf(groups[0].node).name(), "A.Spin");
  EXPECT_FALSE(groups[1].idle);
}

}  // namespace
}  // namespace hotprobe::analysis

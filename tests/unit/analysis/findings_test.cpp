#include "analysis/findings.h"

#include <gmock/gmock.h>

#include "analysis/thread_dump.h"
#include "support/recordings.h"
#include "support/runtime_tables.h"

namespace hotprobe::analysis {
namespace {

using namespace profile;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::Script;

constexpr std::string_view kWorker = "System.Threading.PortableThreadPool.WorkerThread.WorkerThreadStart;";
constexpr std::string_view kTaskWait =
    "System.Threading.Tasks.Task<T>.get_Result;System.Threading.Tasks.Task.InternalWait";

std::string in_pool(std::string_view stack) {
  return fmt::format("{}System.Threading.ThreadPoolWorkQueue.Dispatch;{}", kWorker, stack);
}

std::string idle_worker() {
  return fmt::format("{}System.Threading.LowLevelLifoSemaphore.Wait", kWorker);
}

std::string blocked_in(std::string_view method) {
  return fmt::format("{};{}", method, kTaskWait);
}

void add_threads(Script& script, int threads, const std::string& stack, uint32_t looks = 50) {
  for (int i = 0; i < threads; ++i) script.wall(script.thread("t"), stack, looks);
}

std::vector<std::string> found_in(const Script& script) {
  std::vector<std::string> found;
  for (const Finding& finding : diagnose(script.recording, testing::frame_rules())) {
    EXPECT_FALSE(finding.evidence.empty());
    found.emplace_back(trim(finding.kind + " " + finding.site.method));
  }
  return found;
}

TEST(Starvation, NamesTheUsersMethodThatBlocks) {
  Script script;
  add_threads(script, 20, in_pool(blocked_in("Shop.Api.Get;Shop.Db.Load")));
  add_threads(script, 1, idle_worker());
  EXPECT_THAT(found_in(script), ElementsAre("thread_pool_starvation Shop.Db.Load"));
}

TEST(Starvation, IsFoundInAPartOfALongCapture) {
  Script script;
  for (int i = 0; i < 8; ++i) {
    const ThreadIndex thread = script.thread("t");
    script.wall(thread, idle_worker(), 500);
    script.wall(thread, in_pool(blocked_in("Shop.Db.Load")), 100);
  }
  EXPECT_THAT(found_in(script), ElementsAre("thread_pool_starvation Shop.Db.Load"));
}

TEST(Starvation, IsNotAFewBlockedThreadsNorThreadsOutsideThePool) {
  Script script;
  add_threads(script, 3, in_pool(blocked_in("Shop.Db.Load")));
  add_threads(script, 8, idle_worker());
  add_threads(script, 30, blocked_in("Shop.Own.Thread"));
  EXPECT_THAT(found_in(script), IsEmpty());
}

TEST(Contention, NeedsManyThreadsAtOneLock) {
  Script script;
  add_threads(script, 9, "Shop.Stock.Update;System.Threading.Monitor.Enter");
  add_threads(script, 2, "Shop.Log.Write;System.Threading.Monitor.Enter");
  add_threads(script, 9, "Shop.Queue.Take;System.Threading.Monitor.Wait");
  EXPECT_THAT(found_in(script), ElementsAre("lock_contention Shop.Stock.Update"));
}

TEST(Spinning, IsAThreadThatNeverLeavesOneLoop) {
  Script script;
  script.cpu(script.thread("flag"), "Shop.Main;Shop.Poll", 100);
  script.cpu(script.thread("helper"), "Shop.Main;Shop.Yield;System.Threading.SpinWait.SpinOnce", 100);
  script.recording.threads[0].start_ns -= 3600 * kSecond;
  EXPECT_THAT(found_in(script), ElementsAre("spinning_thread Shop.Poll", "spinning_thread Shop.Yield"));
}

TEST(Spinning, IsAlsoAThreadThatMostlyWaitsForACore) {
  Script script;
  const ThreadIndex thread = script.thread("flag");
  script.cpu(thread, "Shop.Main;Shop.Poll", 30);
  script.wall(thread, "Shop.Main;Shop.Poll", 3, ThreadState::running);
  script.wall(thread, "Shop.Main;Shop.Poll", 7, ThreadState::runnable);
  ASSERT_THAT(found_in(script), ElementsAre("spinning_thread Shop.Poll"));
  EXPECT_THAT(diagnose(script.recording, testing::frame_rules())[0].evidence,
              ElementsAre(::testing::HasSubstr("waited 700 ms for a core")));
}

TEST(Spinning, IsNotABusyThread) {
  Script script;
  const ThreadIndex varied = script.thread("varied");
  script.cpu(varied, "Shop.Main;Shop.a", 90);
  script.cpu(varied, "Shop.Main;Shop.b", 10);
  script.cpu(script.thread("framework"), "Shop.Main;System.Text.Json.Serialize", 100);
  script.cpu(script.thread("requests"), in_pool("Shop.Hash"), 100);
  const ThreadIndex light = script.thread("light");
  script.cpu(light, "Shop.Tick", 20);
  script.wall(light, "Shop.Tick", 10);
  EXPECT_THAT(found_in(script), IsEmpty());
}

TEST(Findings, TimeInGcAndThrottlingNeedALargeShare) {
  Script script;
  add_threads(script, 1, "Shop.Main", 100);
  Recording& recording = script.recording;
  recording.spans = {{.start_ns = 0, .end_ns = kSecond / 2, .name = std::string(kGcPauseSpan)}};
  recording.usage = {.cpu_limit = 1, .has_quota = true, .quota_periods = 100, .throttled_periods = 5};
  EXPECT_THAT(found_in(script), IsEmpty());
  recording.spans[0].end_ns = 3 * kSecond;
  recording.usage.throttled_periods = 60;
  EXPECT_THAT(found_in(script), ElementsAre("gc_time", "cpu_throttling"));
}

TEST(CpuShortage, IsWaitingForCoresThatOthersHave) {
  const auto found_with = [](uint32_t runnable_looks, const Usage& usage) {
    Script script;
    const ThreadIndex thread = script.thread("t");
    script.wall(thread, "Shop.Work", 100 - runnable_looks, ThreadState::running);
    script.wall(thread, "Shop.Work", runnable_looks, ThreadState::runnable);
    script.recording.usage = usage;
    return found_in(script);
  };
  EXPECT_THAT(found_with(75, {.cpu_limit = 2}), ElementsAre("cpu_shortage"));
  EXPECT_THAT(found_with(25, {.cpu_limit = 2}), IsEmpty());
  EXPECT_THAT(found_with(75, {.cpu_limit = 1, .process_cpu_ns = 10 * kSecond}), IsEmpty());
  EXPECT_THAT(found_with(75, {.cpu_limit = 2, .quota_periods = 100, .throttled_periods = 60}),
              ElementsAre("cpu_throttling"));
}

TEST(CpuShortage, IsNoneBesideAnIdleCore) {
  Script script;
  script.wall(script.thread("t"), "Shop.Work", 100, ThreadState::runnable);
  script.recording.usage = {.cpu_limit = 2};
  script.recording.counters.push_back({script.recording.start_ns, std::string(kIdleCoresCounter), 0.4});
  EXPECT_THAT(found_in(script), IsEmpty());
}

TEST(Findings, DoNotChangeWhereMethodsAreSplitByLine) {
  Script script;
  const ThreadIndex thread = script.thread("flag");
  script.cpu(thread, "Shop.Poll:3", 50);
  script.cpu(thread, "Shop.Poll:4", 50);
  Summary summary(testing::frame_rules(), {.detail = CallTree::Detail::lines});
  summary.add(script.recording);
  ASSERT_EQ(summary.findings().size(), 1U);
  EXPECT_EQ(summary.findings()[0].site.method, "Shop.Poll");
}

TEST(ThreadDump, AStarvedPoolComesBeforeTheRuntimesBusyCompiler) {
  Script script;
  add_threads(script, 4, in_pool(blocked_in("Shop.Db.Load")), 10);
  add_threads(script, 9, "[native code]", 10);
  const ThreadIndex compiler = script.thread(".NET Tiered Compilation");
  script.cpu(compiler, "[native code]", 90);
  script.wall(compiler, "[native code]", 1, ThreadState::running);
  Summary summary(testing::frame_rules());
  summary.add(script.recording);
  const std::vector<ThreadGroup> groups = group_threads(summary);
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_EQ(groups[0].threads.size(), 4U);
  EXPECT_FALSE(groups[1].idle);
}

}  // namespace
}  // namespace hotprobe::analysis

// Each finding beside the healthy case that looks most like it.

#include "analysis/causes.h"

#include <gmock/gmock.h>

#include "profile/marks.h"
#include "profile/request_spans.h"
#include "support/recordings.h"
#include "support/runtime_tables.h"

namespace hotprobe::analysis {
namespace {

using namespace profile;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Ten seconds of one endpoint.
class Served : public testing::Script {
 public:
  Served() {
    recording.usage = {.cpu_limit = 2, .requests = 0};
    recording.label_sets.push_back(endpoint_);
  }

  // Evenly spread. Each has `queries` of that length.
  void serve(int requests, int64_t length_ns, int queries = 0, int64_t query_ns = 0) {
    for (int at = 0; at < requests; ++at)
      request(at * (10 * kSecond / requests), length_ns, queries, query_ns);
  }

  void request(int64_t since_start_ns, int64_t length_ns, int queries = 0, int64_t query_ns = 0) {
    recording.contexts.push_back({.span_id = std::to_string(recording.contexts.size())});
    add_span("GET /cart", kRequestActivity, since_start_ns, length_ns);
    for (; queries > 0; --queries) add_span("select ?", kQueryActivity, since_start_ns, query_ns);
  }

  // As PHP's sampler sees it, at 100 Hz.
  void wait_in_query(int64_t since_start_ns, int64_t length_ns) {
    add_span("select ?", kQueryWaitActivity, since_start_ns, length_ns);
    recording.label_sets.back()[kStandsFor] =
        std::to_string(std::max<int64_t>(1, 10 * kMillisecond / length_ns));
    recording.label_sets.push_back(endpoint_);
    recording.label_sets.back()[kQueryLabel] = "select ?";
    cpu(thread("t"), "Shop.Cart", 1);
    recording.samples.back().weight = std::max(length_ns, 10 * kMillisecond);
    recording.samples.back().labels = static_cast<LabelSetId>(recording.label_sets.size() - 1);
  }

  void compute(std::string_view stack, int samples) {
    cpu(thread("t"), stack, samples);
    for (int at = 0; Sample & sample : std::span(recording.samples).last(samples)) {
      sample.labels = 1;
      sample.time_ns = kStartNs + at++ * (10 * kSecond / samples);
    }
  }

  void collect(const std::vector<uint64_t>& megabytes) {
    for (int64_t at = 0; const uint64_t size : megabytes)
      add_mark(recording, kGcSpan, kStartNs + at++ * 10 * kSecond / std::ssize(megabytes),
               {{kGcHeapBytes, std::to_string(size << 20)}});
  }

  void await(const std::vector<uint64_t>& counts, const std::string& endpoint,
             const std::string& awaited = "System.Threading.SemaphoreSlim.TaskNode") {
    for (int64_t at = 0; const uint64_t count : counts) {
      const AwaitGroup group{
          count,
          endpoint,
          awaited,
          {{.function = "Enter", .class_name = "Shop", .line = 7, .kind = FrameKind::managed}}};
      add_awaits(recording, kStartNs + at++ * kSecond, {&group, count > 0 ? 1U : 0U}, testing::frame_rules());
    }
  }

  std::vector<Finding> findings() {
    recording.end_ns = kStartNs + 10 * kSecond;
    return diagnose(recording, testing::frame_rules());
  }

  std::vector<std::string> kinds() {
    std::vector<std::string> found;
    for (const Finding& finding : findings()) found.push_back(finding.kind);
    return found;
  }

 private:
  void add_span(std::string name, std::string_view activity, int64_t since_start_ns, int64_t length_ns) {
    recording.label_sets.push_back(endpoint_);
    recording.label_sets.back()[kActivity] = activity;
    recording.spans.push_back({kNoThread, kStartNs + since_start_ns, kStartNs + since_start_ns + length_ns,
                               std::move(name), static_cast<LabelSetId>(recording.label_sets.size() - 1),
                               static_cast<ContextId>(recording.contexts.size() - 1)});
  }

  Labels endpoint_{{kMethodLabel, "GET"}, {kPathLabel, "/cart"}};
};

TEST(Causes, AMethodIsHotByWhatARequestPaysForIt) {
  for (const int requests : {100, 10'000}) {
    Served service;
    service.serve(requests, kMillisecond);
    service.compute("System.Web.Run;Shop.Cart:3;Shop.Price:12;System.Math.Pow", 400);
    service.compute("System.Web.Run", 100);
    const std::vector<Finding> found = service.findings();
    ASSERT_EQ(found.size(), requests == 100 ? 1U : 0U);
    if (!found.empty()) {
      EXPECT_EQ(found[0].site, (Site{"Shop.Price", "Shop.cs", 12, "GET /cart"}));
    }
  }
}

TEST(Causes, NeitherTheCompilerNorAFrameworkMakesItsCallerHot) {
  for (const char* stack : {"System.Web.Run;Shop.Cart;[JIT]",
                            "Shop.Main;System.A.a;System.A.b;System.A.c;System.A.d;System.A.e"}) {
    Served service;
    service.serve(100, kMillisecond);
    service.compute(stack, 400);
    EXPECT_THAT(service.kinds(), IsEmpty()) << stack;
  }
}

TEST(Causes, AQueryIsSlowOrRepeatedOrNeither) {
  const auto kinds_with = [](int queries, int64_t query_ns) {
    Served service;
    service.serve(50, queries * query_ns, queries, query_ns);
    return service.kinds();
  };
  EXPECT_THAT(kinds_with(1, 200 * kMillisecond), ElementsAre("slow_query"));
  EXPECT_THAT(kinds_with(40, kMillisecond), ElementsAre("n_plus_one"));
  EXPECT_THAT(kinds_with(5, 20 * kMillisecond), IsEmpty());
}

TEST(Causes, AwaitsGiveAQueryItsLineWhereItsOneSampleHasNone) {
  Served service;
  service.serve(50, 200 * kMillisecond, 1, 200 * kMillisecond);
  service.wall(service.thread("t"), "Shop.Enter;System.Data.Execute", 1);
  service.recording.label_sets.push_back(
      {{kMethodLabel, "GET"}, {kPathLabel, "/cart"}, {kQueryLabel, "select ?"}});
  service.recording.samples.back().labels = static_cast<LabelSetId>(service.recording.label_sets.size() - 1);
  EXPECT_EQ(service.findings().at(0).site, (Site{"Shop.Enter", "", 0, "GET /cart"}));
  service.await({2}, "GET /cart", "Npgsql.NpgsqlCommand");
  EXPECT_EQ(service.findings().at(0).site.line, 7U);
}

TEST(Causes, ARareSlowRequestIsNoFirstOneAndNoStallOfAll) {
  const auto kinds_with = [](int64_t since_start_ns, bool others_go_on) {
    Served service;
    for (int64_t time_ns = 0; time_ns < 10 * kSecond; time_ns += 20 * kMillisecond) {
      if (others_go_on || time_ns < since_start_ns || time_ns > since_start_ns + kSecond)
        service.request(time_ns, kMillisecond);
    }
    service.request(since_start_ns, kSecond);
    return service.kinds();
  };
  EXPECT_THAT(kinds_with(5 * kSecond, true), ElementsAre("slow_requests"));
  EXPECT_THAT(kinds_with(0, true), IsEmpty());
  EXPECT_THAT(kinds_with(5 * kSecond, false), IsEmpty());
}

TEST(Causes, AHeapGrowsOnlyIfItsFloorKeepsRising) {
  const auto kinds_with = [](const std::vector<uint64_t>& megabytes) {
    Served service;
    service.collect(megabytes);
    return service.kinds();
  };
  EXPECT_THAT(kinds_with({31, 33, 62, 75}), ElementsAre("growing_heap"));
  EXPECT_THAT(kinds_with({10, 40, 70, 10, 40, 70, 10, 40, 70}), IsEmpty());
  EXPECT_THAT(kinds_with({10, 30, 50, 50, 50, 51, 51, 51, 51}), IsEmpty());
}

TEST(Causes, AQueueAtASemaphoreMustLastAndBeNoIdleWorkers) {
  const auto findings_with = [](const std::vector<uint64_t>& counts, const std::string& endpoint) {
    Served service;
    service.await(counts, endpoint);
    return service.findings();
  };
  EXPECT_THAT(findings_with({2, 3, 4, 5}, "GET /cart").at(0).title, ::testing::HasSubstr("never released"));
  EXPECT_THAT(findings_with({9, 9, 0, 9}, "GET /cart"), IsEmpty());
  EXPECT_THAT(findings_with({16, 16, 16, 16}, ""), IsEmpty());
}

TEST(Causes, AQuotaComesBeforeAHotMethodOnlyIfItIsUnderACore) {
  Served service;
  service.serve(100, kMillisecond);
  service.compute("System.Web.Run;Shop.Price", 400);
  service.recording.usage = {.cpu_limit = 0.4, .quota_periods = 100, .throttled_periods = 90};
  EXPECT_THAT(service.kinds(), ElementsAre("cpu_throttling", "hot_method"));
  service.recording.usage.cpu_limit = 1;
  service.recording.usage.throttled_ns = 1000 * kSecond;
  EXPECT_THAT(service.kinds(), ElementsAre("hot_method", "cpu_throttling"));
}

TEST(Causes, AQuotaThatHardlyLetsAProcessRunComesBeforeWhatItSlowsDown) {
  Served service;
  service.recording.spans = {{.start_ns = 0, .end_ns = 3 * kSecond, .name = std::string(kGcPauseSpan)}};
  Usage& usage = service.recording.usage;
  usage = {.cpu_limit = 0.1, .process_cpu_ns = kSecond, .quota_periods = 100, .throttled_periods = 90};
  usage.throttled_ns = 5 * kSecond;
  EXPECT_THAT(service.kinds(), ElementsAre("gc_time", "cpu_throttling"));
  usage.throttled_ns = 10 * kSecond;
  EXPECT_THAT(service.kinds(), ElementsAre("cpu_throttling", "gc_time"));
}

TEST(Requests, OneThreadComputesNoLongerThanItsRequestTakes) {
  const auto cpu_ns_with = [](int64_t length_ns, int threads) {
    Served service;
    service.request(0, length_ns);
    for (; threads > 0; --threads) service.cpu(service.thread("t"), "Shop.Cart", 2);
    for (Sample& sample : service.recording.samples)
      sample.context = static_cast<ContextId>(service.recording.contexts.size() - 1);
    Summary summary(testing::frame_rules());
    summary.add(service.recording);
    return summary.requests().slowest_first().at(0).time_ns(RequestStep::Kind::cpu);
  };
  EXPECT_EQ(cpu_ns_with(50 * kMillisecond, 1), 20 * kMillisecond);
  EXPECT_EQ(cpu_ns_with(15 * kMillisecond, 1), 15 * kMillisecond);
  EXPECT_EQ(cpu_ns_with(15 * kMillisecond, 2), 30 * kMillisecond);
}

std::vector<std::string> ranked(std::vector<Finding> found) {
  Summary summary(testing::frame_rules(), {});
  Served service;
  service.recording.usage.process_cpu_ns = 4 * kSecond;
  summary.add(service.recording);
  rank_findings(summary, found);
  std::vector<std::string> kinds(found.size());
  std::ranges::transform(found, kinds.begin(), &Finding::kind);
  return kinds;
}

TEST(Causes, AdviceIsInTheWordsOfTheRecordingsRuntime) {
  const auto advice_on = [](const char* runtime, const char* kind) {
    Served served;
    served.recording.processes.front().runtime = runtime;
    Summary summary(testing::frame_rules());
    summary.add(served.recording);
    return summary.findings({{.kind = kind, .advice = "general"}}).at(0).advice;
  };
  EXPECT_TRUE(advice_on("dotnet", kind::kExceptionStorm).contains("TryParse"));
  EXPECT_TRUE(advice_on("php", kind::kSessionLock).contains("session_write_close"));
  EXPECT_EQ(advice_on("php", kind::kExceptionStorm), "general");
  EXPECT_EQ(advice_on("toy", kind::kSessionLock), "general");
}

TEST(Causes, AShortageHidesOnlyWhatItCanCause) {
  const Finding moderate{.kind = "cpu_shortage", .lost_ns = 5 * kSecond};
  const Finding severe{.kind = "cpu_shortage", .lost_ns = 50 * kSecond};
  const Finding repeated{.kind = "n_plus_one", .lost_ns = kSecond};
  EXPECT_THAT(ranked({moderate, repeated}), ElementsAre("n_plus_one", "cpu_shortage"));
  EXPECT_THAT(ranked({severe, repeated}), ElementsAre("cpu_shortage", "n_plus_one"));
  EXPECT_THAT(ranked({moderate, {.kind = "slow_query"}}), ElementsAre("cpu_shortage", "slow_query"));
  EXPECT_THAT(ranked({moderate, {.kind = "slow_requests"}}), ElementsAre("cpu_shortage"));
  EXPECT_THAT(ranked({moderate, {.kind = "slow_requests", .is_gross = true}}),
              ElementsAre("slow_requests", "cpu_shortage"));
}

TEST(Causes, RequestsThatQueueUpAreNoLeakAndOneMistakeIsOneDeadlock) {
  const Finding throttled{.kind = "cpu_throttling"};
  EXPECT_THAT(ranked({{.kind = "growing_heap"}, throttled}), ElementsAre("cpu_throttling"));
  EXPECT_THAT(ranked({{.kind = "growing_heap", .is_gross = true}, throttled}),
              ElementsAre("growing_heap", "cpu_throttling"));
  EXPECT_THAT(ranked({{.kind = "growing_heap"}, {.kind = "near_memory_limit"}, throttled}),
              ElementsAre("growing_heap", "cpu_throttling"));
  const Finding deadlock{.kind = "deadlock", .site = {.method = "Shop.Move"}};
  EXPECT_THAT(ranked({deadlock, deadlock, {.kind = "deadlock", .site = {.method = "Shop.Pay"}}}),
              ElementsAre("deadlock", "deadlock"));
}

TEST(Causes, AnEstimatedRepeatRestsOnMostOfItsWaits) {
  for (const int short_waits : {2, 20}) {
    Served service;
    service.serve(40, 10 * kMillisecond);
    for (int at = 0; at < 20; ++at)
      service.wait_in_query(at * kSecond / 2, at < short_waits ? 20'000 : 4 * kMillisecond);
    EXPECT_EQ(service.kinds().size(), short_waits == 20 ? 1U : 0U);
  }
}

TEST(Causes, OneBriefWaitDoesNotHideSlowOnes) {
  Served service;
  service.serve(20, 400 * kMillisecond);
  for (int at = 0; at < 20; ++at) service.wait_in_query(at * kSecond / 2, 400 * kMillisecond);
  service.wait_in_query(0, 50'000);
  EXPECT_THAT(service.kinds(), ::testing::Contains("slow_query"));
}

TEST(Causes, ACutBetweenChunksDoesNotShortenASlowCall) {
  Summary summary(testing::frame_rules());
  // Each cut falls 300 ms into a call of 400 ms.
  for (int64_t at = 0; at < 8; ++at) {
    testing::Script script(Served::kStartNs + at * 400 * kMillisecond);
    script.recording.label_sets.push_back({{kMethodLabel, "GET"}, {kPathLabel, "/pay"}});
    const ThreadIndex thread = script.thread("t");
    script.wall(thread, "Shop.Pay;System.Threading.Thread.Sleep", 1);
    script.wall(thread, "Shop.Pay;System.Threading.Thread.Sleep", 3);
    for (Sample& sample : script.recording.samples) sample.labels = 1;
    summary.add(script.recording);
  }
  const std::vector<Finding> found = summary.findings();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].title, ::testing::StartsWith("Slow call: GET /pay waits 356 ms"));
}

TEST(Causes, AnyMarksGiveFindingsThatAreWhole) {
  const std::array names{kAwaitSearchSpan, kAwaitSpan, kDeadlockSpan, kEndSpan, kGcSpan, kTriggerSpan};
  testing::for_seeds(300, [&](testing::Random& random) {
    Recording recording = testing::random_recording(random);
    for (uint64_t left = random.below(30); left > 0; --left) {
      Labels labels{{"role", random.one_in(2) ? "semaphore" : "connection"}, {kEndKind, "oom"}};
      for (const char* key : {"count", "line", "endpoint", "threads", kGcHeapBytes})
        labels[key] = random.text_from("0123456789\n", 21);
      add_mark(recording, names[random.below(names.size())], static_cast<int64_t>(random.any() >> 2), labels);
    }
    for (const Finding& finding : diagnose(recording, testing::frame_rules()))
      EXPECT_FALSE(finding.title.empty() || finding.evidence.empty() || finding.next.command.empty());
  });
}

}  // namespace
}  // namespace hotprobe::analysis

#include "support/calls.h"

#include <gmock/gmock.h>

#include "analysis/call_censor.h"
#include "analysis/call_digest.h"
#include "analysis/call_recorder.h"
#include "analysis/call_selector.h"
#include "analysis/call_totals.h"
#include "analysis/sampled_calls.h"
#include "profile/builder.h"
#include "profile/call_spans.h"
#include "profile/merger.h"
#include "profile/validate.h"
#include "support/property.h"
#include "support/runtime_tables.h"

namespace hotprobe::analysis {
namespace {

using namespace profile;
using ::testing::ElementsAre;

// Tells a sink about calls, each with its name as its argument.
struct Program {
  void enter(const std::string& name) {
    stack.push_back({{.callee = &names.callee({.function = name}), .start_ns = time_ns}, 0});
    sink.enter(lane, stack.back().first, {name, [](std::string_view bytes) { return std::string(bytes); }});
  }
  void work(int64_t duration_ns) {
    time_ns += duration_ns;
    stack.back().second += duration_ns;
  }
  void leave(Outcome outcome = Outcome::returned) {
    sink.leave(lane, stack.back().first, {time_ns, stack.back().second, outcome});
    stack.pop_back();
  }
  void call(const std::string& name, int64_t duration_ns) {
    enter(name);
    work(duration_ns);
    leave();
  }

  CallSink& sink;
  CallNames names;
  Lane lane{1};
  int64_t time_ns = 1000;
  std::vector<std::pair<Call, int64_t>> stack;
};

TEST(CallSelector, KeepsSlowCallsWithTheirCallersUpToALimit) {
  testing::CallLog log;
  CallSelector selector;
  selector.set_options({.slower_than_ns = 10, .most_calls = 2});
  selector.add_sink(log);
  Program program{selector};
  selector.begin_request(program.lane, {.path = "/fast"});
  program.call("fast", 9);
  selector.end_request(program.lane, {}, {});
  selector.begin_request(program.lane, {.path = "/slow"});
  program.enter("outer");
  program.work(5);
  program.enter("hangs");
  program.work(7);
  selector.reach(program.lane, program.time_ns);
  EXPECT_THAT(log.lines, ElementsAre("begin /slow", "> outer(outer)"));
  program.call("fast", 3);
  program.leave();
  program.call("second", 20);
  program.call("third", 20);
  EXPECT_THAT(log.lines,
              ElementsAre("begin /slow", "> outer(outer)", "> hangs(hangs)", "< hangs returned() 7/10",
                          "> second(second)", "< second returned() 20/20"));
}

TEST(CallTotals, CountsTimeInRecursionOnce) {
  CallTotals totals;
  Program program{totals};
  program.enter("f");
  program.work(1);
  program.enter("g");
  program.call("f", 10);
  program.call("f", 20);
  program.leave();
  program.leave();
  const CallTotals::Row row = totals.rows().front();
  EXPECT_EQ(std::tuple(row.name, row.calls, row.total_ns, row.self_ns, row.longest_ns, row.mean_ns()),
            std::tuple("f", 3U, 31, 31, 31, 20));
}

TEST(CallSummary, ReplicasAddUpByFunctionAndKeepTheLongest) {
  CallSummary sum;
  sum.add({.rows = {{.name = "a", .calls = 3, .self_ns = 30, .longest_ns = 20, .sum_ns = 30}}, .calls = 3});
  sum.add({.rows = {{.name = "a", .calls = 2, .unfinished = 1, .self_ns = 50, .longest_ns = 50, .sum_ns = 50},
                    {.name = "a", .file = "other.php", .calls = 1, .self_ns = 90}},
           .calls = 3});
  ASSERT_EQ(sum.rows.size(), 2);
  EXPECT_EQ(sum.calls, 6);
  EXPECT_EQ(sum.rows[0].file, "other.php");
  EXPECT_EQ(sum.rows[1].calls, 5);
  EXPECT_EQ(sum.rows[1].longest_ns, 50);
  EXPECT_EQ(sum.rows[1].mean_ns(), 20);
}

TEST(CallSummary, OneSampledReplicaMakesTheSumASampledOne) {
  CallSummary sum{.resolution_ns = 1000};
  sum.add({.calls = 3});
  EXPECT_EQ(sum.resolution_ns, 1000);
}

TEST(CallTotals, AnUnfinishedCallHasNoLength) {
  CallTotals totals;
  Program program{totals};
  program.call("f", 10);
  program.enter("f");
  program.work(500);
  program.leave(Outcome::unfinished);
  const CallTotals::Row row = totals.rows().front();
  EXPECT_EQ(std::tuple(row.calls, row.unfinished, row.total_ns, row.longest_ns, row.mean_ns()),
            std::tuple(2U, 1U, 510, 10, 10));
}

TEST(CallCensor, MasksWithWhatALaterCallGivesAway) {
  testing::CallLog log;
  std::string secret;
  CallCensor censor({[&](Values values) { return values.text() == secret ? "***" : values.text(); }, nullptr},
                    log);
  Program program{censor};
  program.call("early", 1);
  program.enter("outer");
  censor.release_until(kSecond);
  EXPECT_TRUE(log.lines.empty());
  censor.release_until(kSecond + CallCensor::kDelayNs);
  EXPECT_THAT(log.lines, ElementsAre("> early(early)", "< early returned() 1/1"));
  secret = "outer";
  censor.release_until(kSecond + CallCensor::kOpenCallDelayNs);
  EXPECT_EQ(log.lines.back(), "> outer(***)");
  for (size_t call = 0; call < CallCensor::kMaxHeld; ++call) program.call("f", 1);
  EXPECT_EQ(log.lines.size(), 3 + CallCensor::kMaxHeld);
  program.leave();
  censor.release_all();
  EXPECT_TRUE(log.sound && log.lines.back().starts_with("< outer"));
}

// The same random calls for the same seed.
std::vector<Recording> record(testing::Random random, size_t chunk_calls) {
  std::vector<Recording> chunks;
  CallRecorder recorder({.start_ns = 1000, .with_values = true, .chunk_calls = chunk_calls},
                        [&](Recording&& chunk) { chunks.push_back(std::move(chunk)); });
  Program program{recorder};
  recorder.begin_request(program.lane, {.method = "GET", .path = "/cart", .start_ns = 1000});
  program.enter("main");
  for (int call = 1; call < 50;) {
    program.work(random.below(5) * kMillisecond);
    if (program.stack.size() > 1 && random.one_in(2)) {
      program.leave();
    } else {
      program.enter("f" + std::to_string(random.below(3)));
      ++call;
    }
  }
  chunks.push_back(recorder.finish(0));
  return chunks;
}

Recording merged(const std::vector<Recording>& chunks) {
  Merger merger;
  for (const Recording& chunk : chunks) {
    EXPECT_TRUE(Validator().check(chunk));
    merger.add(chunk);
  }
  return std::move(merger).take();
}

auto calls_of(const Recording& recording) {
  std::multiset<std::tuple<int64_t, int64_t, std::string, Labels>> calls;
  for (const Span& span : recording.spans)
    calls.emplace(span.end_ns - span.start_ns, span.start_ns, span.name,
                  recording.label_sets[span.attributes]);
  return calls;
}

std::map<std::string, int64_t> times_of(const Recording& recording) {
  std::map<std::string, int64_t> times;
  for (const Sample& sample : recording.samples) {
    std::string stack = recording.label_sets[sample.labels].at(kPathLabel);
    for (const FrameId frame : recording.frames_of(sample.stack))
      stack += ';' + recording.frames[frame].function;
    times[stack] += sample.weight;
  }
  return times;
}

TEST(CallRecorder, ChunksOfAnySizeHoldEveryCallAndAllTime) {
  testing::for_seeds(200, [](testing::Random& random) {
    const size_t chunk_calls = 1 + random.below(30);
    const Recording whole = merged(record(random, 1000));
    const std::vector<Recording> chunks = record(random, chunk_calls);
    EXPECT_EQ(chunks.size(), (50 + chunk_calls - 1) / chunk_calls);
    EXPECT_EQ(whole.spans.size(), 51U);
    EXPECT_EQ(calls_of(merged(chunks)), calls_of(whole));
    EXPECT_EQ(times_of(merged(chunks)), times_of(whole));
    int64_t covered_ns = 0;
    for (const Sample& sample : whole.samples) covered_ns += sample.weight;
    EXPECT_EQ(covered_ns, whole.end_ns - 1000);
  });
}

TEST(CallRecorder, SavesNoValuesUnaskedAndFoldsPaths) {
  CallRecorder recorder({.start_ns = 1000}, nullptr);
  Program program{recorder};
  recorder.begin_request(program.lane, {.method = "GET", .path = "/users/4711?code=x", .start_ns = 1000});
  program.call("f", 5);
  const Recording recording = recorder.finish(0);
  EXPECT_FALSE(holds_values(recording));
  EXPECT_EQ(recording.spans.front().name, "GET /users/{id}");
  EXPECT_EQ(times_of(recording), (std::map<std::string, int64_t>{{"/users/{id};f", 5}}));
}

TEST(CallDigest, KeepsAllTimeAndTheLongestCalls) {
  testing::for_seeds(200, [](testing::Random& random) {
    const size_t most_calls = 1 + random.below(60);
    std::vector<Recording> chunks = record(random, 20);
    const Recording whole = merged(chunks);
    CallDigest digest(most_calls);
    for (Recording& chunk : chunks) chunk = digest.add(chunk);
    chunks.push_back(digest.finish());
    const Recording small = merged(chunks);
    EXPECT_EQ(times_of(small), times_of(whole));
    for (size_t i = 1; i < small.samples.size(); ++i)
      EXPECT_GE(small.samples[i].time_ns, small.samples[i - 1].time_ns + small.samples[i - 1].weight);
    const auto all = calls_of(whole);
    const auto kept = calls_of(small);
    ASSERT_EQ(kept.size(), std::min(most_calls, all.size()));
    EXPECT_TRUE(std::ranges::includes(all, kept));
    EXPECT_EQ(std::get<0>(*kept.begin()), std::get<0>(*std::prev(all.end(), std::ssize(kept))));
    EXPECT_EQ(small.notes.size(), kept.size() < all.size() ? 1U : 0U);
  });
}

TEST(SampledCalls, ACallLastsWhileItsFrameStaysAtOneSite) {
  RecordingBuilder builder(100, "test", {Event::wall}, {});
  const auto thread = builder.add_thread({});
  const auto frame = [&](const char* name, uint32_t line) {
    return builder.intern_frame({.function = name, .file = "a.php", .line = line, .kind = FrameKind::script});
  };
  CallNames names;
  testing::CallLog log;
  SampledCalls calls(testing::frame_rules(),
                     {[](const Frame& f) { return f.function != "hidden"; },
                      [](std::string_view) { return true; }, "[changing]"},
                     names, log);
  int64_t time_ns = 100;
  for (const auto& stack :
       std::vector<std::vector<FrameRef>>{{frame("main", 1), frame("f", 10)},
                                          {builder.marker_frame("[changing]")},
                                          {frame("main", 1), frame("f", 11), frame("hidden", 5)},
                                          {frame("main", 2), frame("f", 10)}}) {
    builder.observe_wall(thread, time_ns, stack, ThreadState::running);
    calls.add(builder.cut(time_ns += 10));
  }
  calls.finish();
  EXPECT_THAT(log.lines, ElementsAre("> main()", "> f()", "< f returned() 10/30", "> f()",
                                     "< f unfinished() 10/10", "< main unfinished() 0/40"));
}

}  // namespace
}  // namespace hotprobe::analysis

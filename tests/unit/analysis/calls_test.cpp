#include "support/calls.h"

#include <gmock/gmock.h>

#include "analysis/call_recorder.h"
#include "analysis/call_selector.h"
#include "analysis/call_totals.h"
#include "analysis/sampled_calls.h"
#include "profile/builder.h"
#include "profile/validate.h"
#include "support/property.h"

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
  void leave() {
    sink.leave(lane, stack.back().first, {time_ns, stack.back().second});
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
  EXPECT_EQ(std::tuple(row.callee->name, row.calls, row.total_ns, row.self_ns, row.longest_ns, row.mean_ns()),
            std::tuple("f", 3U, 31, 31, 31, 20));
}

TEST(CallRecorder, GivesAValidRecordingThatAccountsForAllTimeAndCalls) {
  testing::for_seeds(200, [](testing::Random& random) {
    CallRecorder recorder("trace", 1000, 1 + random.below(60));
    Program program{recorder};
    size_t calls = 1;
    program.enter("main");
    for (int step = 0; step < 80; ++step) {
      program.work(random.below(5));
      if (program.stack.size() > 1 && random.one_in(2)) {
        program.leave();
      } else {
        program.enter("f" + std::to_string(random.below(3)));
        ++calls;
      }
    }
    while (!program.stack.empty()) program.leave();
    const Recording recording = recorder.finish(program.time_ns);
    EXPECT_TRUE(Validator().check(recording));
    EXPECT_EQ(recording.spans.size() + (recording.losses.empty() ? 0 : recording.losses[0].count), calls);
    int64_t covered_ns = 0;
    for (const Sample& sample : recording.samples) covered_ns += sample.weight;
    EXPECT_EQ(covered_ns, program.time_ns - 1000);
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
  SampledCalls calls({[](const Frame& f) { return f.function != "hidden"; },
                      [](std::string_view) { return true; }, "[changing]"},
                     names, log);
  int64_t time_ns = 100;
  for (const auto& stack :
       std::vector<std::vector<uint32_t>>{{frame("main", 1), frame("f", 10)},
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

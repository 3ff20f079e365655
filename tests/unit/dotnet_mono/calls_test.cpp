#include "support/calls.h"

#include <gmock/gmock.h>

#include "dotnet/mono/call_profile.h"
#include "support/mono_events.h"
#include "support/property.h"

namespace hotprobe::dotnet::mono {
namespace {

using hotprobe::testing::CallLog;
using hotprobe::testing::for_seeds;
using hotprobe::testing::mono_payload;
using hotprobe::testing::MonoEvent;
using hotprobe::testing::Random;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr uint64_t kCodeBytes = 0x100;

MonoEvent profiler_event(EventId id, std::string payload) {
  return {.type = {.provider = std::string(kProfilerProvider), .id = static_cast<uint32_t>(id)},
          .payload = std::move(payload)};
}

MonoEvent listed_method(uint64_t letter) {
  return {.type = {.provider = std::string(events::kRundownProvider), .id = 144},
          .payload = mono_payload(letter, uint64_t{0}, letter * kCodeBytes, uint32_t{kCodeBytes}, uint64_t{0},
                                  "", std::string(1, static_cast<char>(letter)), "void()", uint16_t{9})};
}

// One word for each event, 10 ns apart, about methods named by letters:
//   >a enter   <a leave   ^a tail call   !a exception leave   (a and )a invoke
//   *cba a throw in c, called by b and a   +a a handler in a   ?a a filter   ~ lost events   @2 another
//   thread
std::vector<MonoEvent> script(std::string_view words) {
  constexpr std::string_view kSigns = "><^! ()";
  std::vector<MonoEvent> events;
  MonoEvent next;
  for (const std::string_view word : split(words, ' ')) {
    if (word[0] == '@' || word[0] == '~') {
      (word[0] == '@' ? next.thread : next.lost_before) = word[0] == '@' ? word[1] : 6;
      continue;
    }
    const uint64_t method = static_cast<uint8_t>(word[1]);
    MonoEvent event = profiler_event(static_cast<EventId>(29 + kSigns.find(word[0])), mono_payload(method));
    if (word[0] == '*') {
      event = {.type = {.provider = std::string(events::kRuntimeProvider), .id = 80},
               .payload = mono_payload("Oops", "no\x1b")};
      for (const char letter : word.substr(1)) event.stack.push_back(letter * kCodeBytes);
    } else if (word[0] == '+' || word[0] == '?') {
      event = profiler_event(
          EventId::exception_clause,
          mono_payload(static_cast<uint8_t>(word[0] == '?'), uint32_t{0}, method, uint64_t{1}, uint64_t{1}));
    }
    event.thread = next.thread;
    event.time_ns = next.time_ns += 10;
    event.lost_before = std::exchange(next.lost_before, 0);
    events.push_back(std::move(event));
  }
  for (uint64_t letter = 'a'; letter <= 'y'; ++letter) events.push_back(listed_method(letter));
  return events;
}

struct Traced {
  std::vector<std::string> lines;
  std::vector<std::string> notes;
  std::string shape;  // "a(b!)": b, called by a, threw; '?' is unfinished and '^' a tail call
};

Traced trace(const std::vector<MonoEvent>& events, CallOptions options = {}) {
  profile::CallNames names;
  CallLog log;
  CallTracer tracer(std::move(options), names, log);
  hotprobe::testing::play(events, tracer);
  EXPECT_TRUE(log.sound);
  std::string shape;
  for (const std::string& line : log.lines) {
    if (line[0] == '>') shape += line.substr(2, 1) + '(';
    if (line[0] != '<') continue;
    shape.ends_with('(') ? shape.pop_back() : shape.push_back(')');
    shape += line.contains("threw")        ? "!"
             : line.contains("unfinished") ? "?"
             : line.contains("tail")       ? "^"
                                           : "";
  }
  return {log.lines, tracer.notes(), shape};
}

std::string shape(std::string_view words, int major) {
  return trace(script(words), {.runtime_major = major}).shape;
}

TEST(MonoCalls, HaveExactTotalAndSelfTimes) {
  const Traced traced = trace(script(">a >b <b >b <b <a"));
  EXPECT_THAT(traced.lines, ElementsAre("> a()", "> b()", "< b returned() 10/10", "> b()",
                                        "< b returned() 10/10", "< a returned() 30/50"));
  EXPECT_THAT(traced.notes, ElementsAre());
}

TEST(MonoCalls, ATailCallEndsItsCaller) {
  EXPECT_EQ(shape(">a >b ^b >c <c <a", 8), "a(b^c)");
}

TEST(MonoCalls, ThreadsDoNotMix) {
  EXPECT_THAT(trace(script(">a @2 >a <a @\x01 <a")).lines,
              ElementsAre("> a()", "> a()", "< a returned() 10/10", "< a returned() 30/30"));
}

TEST(MonoCalls, UnmatchedEndsAreCountedAndOpenCallsAreUnfinished) {
  const Traced traced = trace(script("<x <y >a >b <b >c"));
  EXPECT_EQ(traced.shape, "a(bc?)?");
  EXPECT_THAT(traced.notes, ElementsAre(HasSubstr("began before the trace or in a gap of it: 2")));
}

TEST(MonoCalls, ALossEndsTheCallsOfItsOwnThreadOnly) {
  const Traced traced = trace(script("@1 >a @2 >b ~ >c <c <b @1 <a"));
  EXPECT_THAT(traced.lines, ElementsAre("> a()", "> b()", "< b unfinished() 0/0", "dropped 3", "> c()",
                                        "< c returned() 10/10", "< a returned() 50/50"));
}

TEST(MonoCalls, BothStylesOfUnwindingGiveTheSameTreeWhateverTheVersionSays) {
  for (const int major : {0, 7, 10}) {
    EXPECT_EQ(shape(">a >b >c *cba !c >f <f !b >h <h <a", major), "a(b(c!f)!h)") << major;
    EXPECT_EQ(shape(">a >b >c *cba !b >f <f !a >h <h <a", major), "a(b(c!f)!h)") << major;
    EXPECT_EQ(shape(">a >b *ba !b >h <h <b <a", major), "a(b(h))") << major;
  }
}

TEST(MonoCalls, TheVersionDecidesWhereBothStylesFit) {
  EXPECT_EQ(shape(">a *a !a >b <b", 7), "a!b");
  EXPECT_EQ(shape(">a *a !a >b <b", 10), "a(b)?");
}

TEST(MonoCalls, AnUntracedMethodCanCatch) {
  EXPECT_EQ(shape(">a >c *cba >c *cba >d <d <a", 10), "a(c!c!d)");
  EXPECT_EQ(shape(">a >c *xcba +b >d <d <a", 10), "a(c!d)");
  EXPECT_EQ(shape(">a >c *xcba +x >d <d <c <a", 10), "a(c(d))");
  EXPECT_EQ(shape(">a >c *cba ?b >f <f +b <a", 10), "a(c(f)!)");
  EXPECT_THAT(trace(script(">c *xcb >d <d"), {.runtime_major = 10}).notes,
              Contains(HasSubstr("--diagnostic-mono-profiler=exception")));
}

TEST(MonoCalls, FinallyBlocksUnwindARecursionLevelByLevel) {
  EXPECT_EQ(shape(">a >r >r *rra +r !r >f <f +r !r >f <f +a !a <a", 10), "a(r(r(f)!f)!)");
}

TEST(MonoCalls, DescribingAnExceptionDoesNotEndItsThrower) {
  EXPECT_EQ(shape(">a *a (m >m <m )m !a <a", 10), "a(m)");
}

TEST(MonoCalls, NoCallOutlastsTheInvokeThatItBeganIn) {
  const Traced traced = trace(script("(a >a >b )a >c <c"));
  EXPECT_EQ(traced.shape, "a(b?)?c");
  EXPECT_THAT(traced.notes, ElementsAre(HasSubstr("no end of their own")));
}

TEST(MonoCalls, AnExceptionIsShownAsText) {
  EXPECT_THAT(trace(script(">a *a !a")).lines, Contains(R"(< a threw(Oops: no\x1b) 20/20)"));
  EXPECT_THAT(trace(script(">a *a !a"), {.with_messages = false}).lines, Contains("< a threw(Oops) 20/20"));
}

TEST(MonoCalls, HiddenCallsCountForTheirCaller) {
  const auto events = script(">a >b >c <c <b <a");
  EXPECT_THAT(
      trace(events, {.selects = [](const profile::Frame& frame) { return frame.function != "b"; }}).lines,
      ElementsAre("> a()", "> c()", "< c returned() 10/10", "< a returned() 40/50"));
  EXPECT_THAT(trace(events, {.max_depth = 1}).lines, ElementsAre("> a()", "< a returned() 50/50"));
}

TEST(MonoCalls, AMethodWithoutANameKeepsItsId) {
  const Traced traced = trace(script(">z <z"));
  EXPECT_EQ(traced.lines.front(), "> [method 0x7a]()");
  EXPECT_THAT(traced.notes, ElementsAre(HasSubstr("no rundown")));
}

TEST(MonoCalls, AReusedIdHasTheNameOfItsTime) {
  const auto named = [](const char* name) {
    return profiler_event(EventId::jit_done_verbose, mono_payload(uint64_t{'z'}, "T", name, "void()"));
  };
  const auto calls = script(">z <z");
  const Traced traced = trace({named("One"), calls[0], calls[1], named("Two"), calls[0], calls[1]});
  EXPECT_EQ(traced.lines[0], "> T.One()");
  EXPECT_EQ(traced.lines[2], "> T.Two()");
}

TEST(MonoCalls, NestWhateverTheEventsAre) {
  for_seeds(500, [](Random& random) {
    std::string words = ">a";
    for (uint64_t count = random.below(80); count > 0; --count) {
      constexpr std::string_view kSigns = ">>>><<<^!()*+?~@";
      words += fmt::format(" {}{}{}", kSigns[random.below(kSigns.size())], "abc"[random.below(3)],
                           random.text_from("abc", 3));
    }
    std::vector<MonoEvent> events = script(words);
    for (MonoEvent& event : events) {
      if (random.one_in(20)) event.payload = random.damaged(event.payload);
      if (random.one_in(20)) event.time_ns = static_cast<int64_t>(random.below(1000));
    }
    const Traced traced = trace(events, {.runtime_major = random.one_in(2) ? 8 : 10});
    const auto count = [&](char sign) {
      return std::ranges::count(traced.lines, sign, [](const std::string& line) { return line[0]; });
    };
    EXPECT_EQ(count('>'), count('<'));
  });
}

TEST(MonoCallProfile, KeepsEveryNanosecondPastTheLastSpanAndAcrossChunks) {
  profile::RecordingBuilder builder(0, "trace", {}, {});
  CallProfile calls(builder);
  calls.current_thread = [&](int64_t time_ns) { return builder.add_thread({.start_ns = time_ns}); };
  profile::CallNames names;
  const profile::Callee* outer = &names.callee({.function = "outer"});
  const profile::Callee* inner = &names.callee({.function = "inner"});
  CallGaps gaps;
  CallStack stack({.id = 1}, 10, calls, gaps);

  std::map<std::string, int64_t> totals;
  size_t spans = 0;
  int64_t covered_ns = 0;
  const auto cut = [&](int64_t time_ns) {
    calls.flush();
    const profile::Recording chunk = builder.cut(time_ns);
    spans += chunk.spans.size();
    for (const profile::Sample& sample : chunk.samples) {
      std::string path;
      for (const profile::FrameId frame : chunk.frames_of(sample.stack)) path += chunk.frames[frame].function;
      totals[path] += sample.weight;
      ASSERT_EQ(std::exchange(covered_ns, sample.time_ns + sample.weight), sample.time_ns);
    }
  };
  constexpr int64_t kCalls = CallProfile::kMaxSpans + 30'000;
  stack.enter(1, outer, 0);
  for (int64_t call = 0; call < kCalls; ++call) {
    stack.enter(2, inner, call * 5000 + 2000);
    stack.leave(2, profile::Outcome::returned, call * 5000 + 5000);
    if (call % 70'000 == 0) cut(call * 5000);
  }
  stack.leave(1, profile::Outcome::returned, kCalls * 5000);
  cut(kCalls * 5000);
  EXPECT_EQ(totals,
            (std::map<std::string, int64_t>{{"outer", kCalls * 2000}, {"outerinner", kCalls * 3000}}));
  EXPECT_EQ(spans, CallProfile::kMaxSpans);
  EXPECT_THAT(calls.notes(), ElementsAre(HasSubstr("230,001 calls")));
}

}  // namespace
}  // namespace hotprobe::dotnet::mono

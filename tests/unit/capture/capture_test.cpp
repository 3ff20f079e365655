#include "capture/capture.h"

#include <gmock/gmock.h>

#include "capture/checkup.h"
#include "capture/find.h"
#include "support/toy_runtime.h"

namespace hotprobe::capture {
namespace {

using profile::Cleanup;
using profile::EndReason;
using profile::Recording;
using runtime::EngineChoice;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::kToyDrivers;
using testing::toy;

class Captures : public testing::WithToy {
 protected:
  std::unique_ptr<Capture> start(const runtime::Options& options = {}) const {
    return Capture::start(subject, options).value();
  }

  Error refusal(const runtime::Options& options = {}) const {
    const auto capture = Capture::start(subject, options);
    return capture ? Error{"it started"} : capture.error();
  }

  // False if the capture ends first.
  static bool take_samples(Capture& capture, uint64_t count) {
    const uint64_t enough = toy.cpu_samples + count;
    return capture.run_until(Deadline::after(30 * kSecond), [&] { return toy.cpu_samples >= enough; });
  }

  static int64_t count_cpu_samples(const Recording& chunk) {
    return std::ranges::count(chunk.samples, profile::Event::cpu, &profile::Sample::event);
  }

  runtime::Subject subject = examine(kToyDrivers, toy.pid).value();
};

TEST_F(Captures, ADriverTellsWhatIsNotItsOwnFromWhatItCannotRead) {
  runtime::Driver other = testing::kToyDriver;
  other.name = "Other";
  other.detect = [](const target::Process&, std::span<const target::Mapping>) {
    return Result<std::unique_ptr<runtime::Instance>>(nullptr);
  };
  const std::array<const runtime::Driver*, 2> drivers{&other, &testing::kToyDriver};
  EXPECT_EQ(examine(drivers, toy.pid).value().driver, &testing::kToyDriver);
  EXPECT_THAT(examine(drivers, getpid()).error().message, HasSubstr("is not a Other or Toy process"));

  other.detect = [](const target::Process&, std::span<const target::Mapping>) {
    return Result<std::unique_ptr<runtime::Instance>>(fail_with_code(EACCES, "cannot tell"));
  };
  EXPECT_EQ(examine(drivers, toy.pid).error().kind, ErrorKind::denied);
}

TEST_F(Captures, TheFirstEngineThatWorksIsUsed) {
  const auto capture = start();
  EXPECT_EQ(capture->engine(), "probe");
  EXPECT_THAT(toy.log, ElementsAre("start probe"));
  EXPECT_THAT(capture->take_new_notes(), IsEmpty());
}

TEST_F(Captures, EveryChunkSaysWhyTheNextEngineIsUsed) {
  toy.refusals["probe"] = {"no room", "make room"};
  const auto capture = start();
  EXPECT_EQ(capture->engine(), "perf");
  const std::string note = "using the perf engine, because no room. Fix: make room";
  EXPECT_THAT(capture->take_new_notes(), ElementsAre(note));
  EXPECT_THAT(capture->cut().note_texts(), ElementsAre(note));
  EXPECT_THAT(capture->stop().note_texts(), ElementsAre(note));
  EXPECT_THAT(capture->take_new_notes(), IsEmpty());
}

TEST_F(Captures, TheAdviceToChangeEnginesIsLeftOutOnceItIsTaken) {
  toy.refusals["probe"] = {.message = "no room", .fix = "try the other", .kind = ErrorKind::wrong_engine};
  EXPECT_THAT(start()->take_new_notes(), ElementsAre("using the perf engine, because no room"));

  toy.refusals["perf"] = {"no right", "ask for it"};
  EXPECT_EQ(refusal().message, "no room; the perf engine cannot be used either: no right");
  EXPECT_EQ(refusal().fix, "ask for it");
  toy.refusals["probe"] = {"no room", "make room"};
  EXPECT_EQ(refusal().fix, "make room");
}

TEST_F(Captures, NoOtherEngineIsTriedOnATargetThatWouldRefuseAll) {
  using enum ErrorKind;
  for (const ErrorKind kind : {denied, gone, busy, timed_out, no_memory}) {
    toy.log.clear();
    toy.refusals["probe"] = {.message = "no", .kind = kind};
    EXPECT_EQ(refusal().kind, kind);
    EXPECT_THAT(toy.log, ElementsAre("start probe"));
  }
}

TEST_F(Captures, AnEngineThatWasAskedForHasNoFallback) {
  toy.refusals["probe"] = {.message = "no room", .fix = "try the other", .kind = ErrorKind::wrong_engine};
  EXPECT_EQ(refusal({.engine = EngineChoice::probe}).fix, "try the other");
  EXPECT_EQ(refusal({.engine = EngineChoice::perf}).kind, ErrorKind::usage);
  EXPECT_THAT(toy.log, ElementsAre("start probe"));
}

TEST_F(Captures, ChunksFollowEachOtherAndShareNoSample) {
  const auto capture = start();
  ASSERT_TRUE(take_samples(*capture, 3));
  const Recording first = capture->cut();
  ASSERT_TRUE(take_samples(*capture, 2));
  const Recording last = capture->stop();

  EXPECT_EQ(count_cpu_samples(first), 3);
  EXPECT_EQ(count_cpu_samples(last), 2);
  EXPECT_EQ(first.end_ns, last.start_ns);
  EXPECT_EQ(first.cleanup, Cleanup::not_checked);
  EXPECT_EQ(last.cleanup, Cleanup::verified);
  EXPECT_EQ(last.partial_reason, "");
  EXPECT_EQ(last.frames, first.frames);
  EXPECT_EQ(last.processes.at(0).runtime, "toy");
  EXPECT_THAT(toy.log, ElementsAre("start probe", "stop"));
}

TEST_F(Captures, ASourceThatStopsByItselfEndsTheCapture) {
  const auto capture = start();
  toy.interruption = {"it broke", EndReason::corrupt_data};
  EXPECT_FALSE(take_samples(*capture, 1000));
  const Recording last = capture->stop();
  EXPECT_EQ(last.partial_reason, "it broke");
  EXPECT_EQ(last.end_reason, EndReason::corrupt_data);
}

TEST_F(Captures, AnExitIsTheReasonWhateverTheSourceMakesOfIt) {
  const auto capture = start();
  toy.interruption = {"it broke", EndReason::corrupt_data};
  EXPECT_FALSE(take_samples(*capture, 1000));
  end_toy();
  EXPECT_EQ(capture->stop().end_reason, EndReason::target_gone);
}

TEST_F(Captures, AnExitThatTheSourceMissesEndsTheCapture) {
  const auto capture = start();
  end_toy();
  EXPECT_FALSE(take_samples(*capture, 1000));
  EXPECT_EQ(capture->stop().partial_reason, "the process exited");
}

TEST_F(Captures, AnUnconfirmedCleanUpHasItsCause) {
  toy.cleanup = Cleanup::unconfirmed;
  EXPECT_EQ(start()->stop().why_unconfirmed(), "the toy is stuck");

  toy.cleanup = Cleanup::verified;
  toy.has_events = true;
  toy.confirms_end_of_events = false;
  const Recording last = start({.events = {.gc = true}})->stop();
  EXPECT_EQ(last.cleanup, Cleanup::unconfirmed);
  EXPECT_THAT(last.why_unconfirmed(), HasSubstr("timed out waiting for process"));
}

TEST_F(Captures, ACostlySourceIsSlowedDown) {
  toy.cost = {.cpu_sampling_ns = 1000 * kSecond};
  const auto capture = start();
  ASSERT_TRUE(take_samples(*capture, 1));
  EXPECT_LT(toy.rates.cpu_hz, runtime::Options().rates.cpu_hz);
  EXPECT_THAT(capture->cut().note_texts(), ElementsAre(HasSubstr("the rate was lowered")));
}

TEST_F(Captures, ARateThatFallsInStepsIsNotedOnceAndThenItsLowest) {
  toy.cost = {.cpu_sampling_ns = 1000 * kSecond};
  const auto capture = start({.rates = {.cpu_hz = 99, .wall_hz = 0}});
  capture->run_until(Deadline::after(30 * kSecond), [] { return toy.rates.cpu_hz == 1; });
  EXPECT_THAT(capture->stop().note_texts(),
              ElementsAre(HasSubstr("the rate was lowered"), "the rate fell as far as cpu 1 Hz"));
}

TEST_F(Captures, EventsStartAndStopAroundTheEngine) {
  EXPECT_EQ(refusal({.events = {.gc = true}}).message, "Toy has only the events cpu and wall");
  toy.has_events = true;
  const auto capture = start({.events = {.gc = true}});
  capture->cut();
  capture->stop();
  EXPECT_THAT(toy.log, ElementsAre("start probe", "start events", "list code", "flush events",
                                   "ask events to stop", "stop", "finish events"));
  EXPECT_EQ(start({.rates = {}, .events = {.gc = true}})->engine(), "toy events");
}

TEST_F(Captures, ASuspendedRuntimeKeepsItsEventsIfItCannotBeSampled) {
  toy.refusals["probe"] = {.message = "it is taken", .kind = ErrorKind::busy};
  const auto capture =
      Capture::start_suspended(subject, testing::ToyInstance(), {.events = {.jit = true}}, true).value();
  EXPECT_THAT(toy.log, ElementsAre("start events", "resume", "start probe", "list code late"));
  EXPECT_EQ(capture->engine(), "toy events");
  EXPECT_THAT(capture->take_new_notes(), ElementsAre("there are no wall and cpu samples: it is taken"));
  EXPECT_FALSE(Capture::start_suspended(subject, testing::ToyInstance(), {}, false));
}

TEST_F(Captures, TheChecksOfARuntimeLieBetweenThoseOfEveryProcess) {
  const runtime::Checkup checkup = check_up(std::move(subject));
  ASSERT_GE(checkup.checks.size(), 3);
  EXPECT_EQ(checkup.checks[0].name, "process");
  EXPECT_EQ(checkup.checks[1].name, "spring");
  EXPECT_EQ(checkup.checks[2].name, "cpu quota");
  EXPECT_EQ(checkup.engine, "probe");
}

}  // namespace
}  // namespace hotprobe::capture

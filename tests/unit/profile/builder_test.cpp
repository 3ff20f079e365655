#include "profile/builder.h"

#include <gmock/gmock.h>

#include "base/system_clock.h"
#include "profile/dimensions.h"
#include "profile/time_shift.h"
#include "support/property.h"

namespace hotprobe::profile {
namespace {

using ::testing::ElementsAre;

TEST(Builder, AThreadThatStaysAsItIsGetsOneSampleAChunk) {
  RecordingBuilder builder(0, "probe", {Event::wall}, {});
  const auto thread = builder.add_thread({.name = "sleeper"});
  builder.marker_frame("unused");
  const std::array stack{builder.marker_frame("sleep")};
  for (int64_t time_ns = 10; time_ns < 100; time_ns += 10) {
    builder.observe_wall(thread, time_ns, stack, ThreadState::waiting);
    builder.count_wall_tick();
  }
  const Recording first = builder.cut(100);
  ASSERT_EQ(first.samples.size(), 1U);
  EXPECT_EQ(first.samples[0].weight, 90);
  EXPECT_EQ(first.samples[0].count, 9U);
  EXPECT_EQ(first.frames.size(), 1U);

  builder.end_thread(thread, 130, true);
  const Recording second = builder.cut(200);
  EXPECT_EQ(second.samples.at(0).weight, 30);
  EXPECT_EQ(second.frames.at(0).function, "sleep");
  EXPECT_EQ(second.threads.at(0).id, first.threads.at(0).id);
  EXPECT_TRUE(second.threads.at(0).end_exact);
}

TEST(Builder, KeepsOnlyTheFramesThatASourceStillRefersTo) {
  RecordingBuilder builder(0, "probe", {Event::cpu}, {});
  const FrameRef root = builder.marker_frame("root");
  const std::string megabyte(1 << 20, 'x');
  for (int chunk = 0; chunk < 300; ++chunk) {
    const std::string name = megabyte + std::to_string(chunk);
    builder.add_sample(Event::cpu, 0, 0, 1, std::array{root, builder.marker_frame(name)});
    ASSERT_FALSE(builder.is_overfull());
    const Recording recording = builder.cut(chunk);
    ASSERT_EQ(recording.frames.size(), 2U);
    ASSERT_TRUE(recording.frames[0].function == "root" && recording.frames[1].function == name);
  }
  EXPECT_EQ(builder.marker_frame("root"), root);
}

TEST(Dimensions, AreBoundedWhateverClientsAskFor) {
  Dimensions dimensions;
  std::set<std::string> names;
  const auto admit = [&](const std::string& method, const std::string& path) {
    const Labels labels = dimensions.admit({{kMethodLabel, method}, {kPathLabel, path}});
    return *names.insert(labels.at(kMethodLabel) + " " + labels.at(kPathLabel)).first;
  };
  for (int i = 0; i < 5000; ++i) admit("GET", "/users/{id}");
  EXPECT_FALSE(dimensions.has_overflowed());
  for (int i = 0; i < 5000; ++i) admit("GET", "/page" + std::to_string(i));
  for (int i = 0; i < 5000; ++i) admit("METHOD" + std::to_string(i), "/");
  EXPECT_EQ(names.size(), Dimensions::kMaxLabelSets + 2);
  EXPECT_TRUE(names.contains("GET /{other}") && names.contains("OTHER /{other}") &&
              dimensions.has_overflowed());
  EXPECT_EQ(admit("GET", "/users/{id}"), "GET /users/{id}");
}

TEST(Builder, WallSamplesTileTimeEvenIfTheyArriveAfterACut) {
  testing::for_seeds(200, [](testing::Random& random) {
    RecordingBuilder builder(0, "probe", {Event::wall}, {});
    const auto thread = builder.add_thread({});
    int64_t covered_ns = 0;
    uint64_t looks = 0;
    const auto cut = [&](int64_t time_ns) {
      for (const Sample& sample : builder.cut(time_ns).samples) {
        EXPECT_EQ(sample.time_ns, covered_ns);
        covered_ns += sample.weight;
        looks += sample.count;
      }
    };
    for (int64_t time_ns = 0; time_ns < 1000; time_ns += 10) {
      builder.observe_wall(thread, time_ns, std::array{builder.marker_frame(random.one_in(3) ? "a" : "b")},
                           ThreadState::running);
      builder.count_wall_tick();
      if (random.one_in(10)) cut(time_ns + 25);
    }
    cut(2000);
    EXPECT_EQ(covered_ns, 2000);
    EXPECT_EQ(looks, 100U);
  });
}

TEST(Builder, EachChunkHasTheNotesThatHoldForIt) {
  RecordingBuilder builder(0, "perf", {}, {});
  builder.add_lasting_note("engine");
  builder.add_note("ring");
  builder.add_note("ring");
  EXPECT_THAT(builder.cut(1).note_texts(), ElementsAre("engine", "ring"));
  EXPECT_THAT(builder.cut(2).note_texts(), ElementsAre("engine"));
  builder.add_note("ring");
  EXPECT_THAT(builder.cut(3).note_texts(), ElementsAre("engine", "ring"));
  EXPECT_THAT(builder.take_new_notes(), ElementsAre("engine", "ring"));
}

TEST(Builder, AFloodOfNotesIsCountedAndCostsLaterChunksNothing) {
  RecordingBuilder builder(0, "probe", {}, {});
  for (int i = 0; i < 4000; ++i) builder.add_note(std::to_string(i / 2));
  EXPECT_EQ(builder.cut(1).notes.back().text, "further notes are left out: 1900");
  builder.add_note("later");
  EXPECT_THAT(builder.cut(2).note_texts(), ElementsAre("later"));
}

TEST(Builder, TheCauseOfAnUnconfirmedCleanUpIsKeptAmongAnyNotes) {
  RecordingBuilder builder(0, "probe", {}, {});
  EXPECT_EQ(builder.chunk().why_unconfirmed(), "it did not answer");
  for (int i = 0; i < 200; ++i) builder.add_note(std::to_string(i));
  builder.add_note("it is paused", NoteKind::unconfirmed_cleanup);
  EXPECT_EQ(builder.cut(1).why_unconfirmed(), "it is paused");
}

TEST(Builder, FindsTheNewestThreadOfAnIdUntilItIsForgotten) {
  RecordingBuilder builder(0, "probe", {}, {});
  const auto old = builder.add_thread({.ns_id = 7});
  const auto young = builder.add_thread({.ns_id = 7});
  builder.add_thread({.ns_id = 9});
  EXPECT_EQ(builder.thread_with_ns_id(7), young);
  EXPECT_EQ(builder.thread_with_ns_id(6), 0U);
  EXPECT_EQ(builder.thread_with_ns_id(8), 0U);
  builder.end_thread(young, 1, true);
  builder.cut(2 * kSecond);
  EXPECT_EQ(builder.thread_with_ns_id(7), old);
}

TEST(TimeShift, AChunkFollowsAStepOfTheClockAndNotItsJitter) {
  const auto chunk_at = [](int64_t start_ns) {
    RecordingBuilder builder(start_ns, "probe", {}, {.start_ns = 5});
    const auto thread = builder.add_thread({.start_ns = start_ns});
    builder.add_sample(Event::cpu, thread, start_ns + 1, 10, {});
    builder.add_process_span(kGcPauseSpan, start_ns + 2, start_ns + 3);
    builder.add_loss("full", start_ns + 4, start_ns + 5, 1);
    builder.chunk().counters.push_back({start_ns + 6, "queue", 1});
    return builder.cut(start_ns + kSecond);
  };
  constexpr int64_t kNowNs = 10'000 * kSecond;
  for (const int64_t step_ns : {int64_t{0}, 3600 * kSecond, -3600 * kSecond}) {
    Recording chunk = chunk_at(kNowNs);
    shift_times(chunk, clock_step_ns(kNowNs + step_ns - 3 * kMillisecond, kNowNs));
    EXPECT_EQ(chunk, chunk_at(kNowNs + step_ns));
  }
}

}  // namespace
}  // namespace hotprobe::profile

#include "dotnet/events/importer.h"

#include <gmock/gmock.h>

#include <deque>
#include <numeric>

#include "base/bytes.h"
#include "base/clock.h"
#include "dotnet/events/code_events.h"
#include "dotnet/events/file_import.h"
#include "profile/merger.h"
#include "profile/runtime_spans.h"
#include "support/payload.h"
#include "support/property.h"

namespace hotprobe::dotnet::events {
namespace {

using namespace profile;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Stacks = std::vector<uint64_t>;

using namespace payload;

// Times are microseconds. Method N lies at N * 0x100, and stacks are method numbers from the root.
class Script {
 public:
  Script& add(std::string_view provider, uint32_t id, int64_t time, uint64_t thread, std::string payload,
              const Stacks& methods = {}) {
    Stacks stack(methods.rbegin(), methods.rend());
    for (uint64_t& address : stack) address *= 0x100;
    steps_.push_back({{.provider = std::string(provider), .id = id, .version = 1},
                      time,
                      thread,
                      std::move(payload),
                      stack});
    return *this;
  }
  Script& runtime(uint32_t id, int64_t time, uint64_t thread, std::string payload,
                  const Stacks& methods = {}) {
    return add(kRuntimeProvider, id, time, thread, std::move(payload), methods);
  }
  Script& sample(int64_t time, uint64_t thread, const Stacks& methods) {
    return add(kSamplerProvider, 0, time, thread, packed(2), methods);
  }
  Script& lose(int64_t time) { return add("loss", 0, time, 0, ""); }
  static std::string method(uint64_t number, const std::string& name) {
    return packed(number, uint64_t{0}, number * 0x100, 0x80, 0, 8) + wide("T") + wide(name);
  }
  Script& rundown(uint64_t methods) {
    for (uint64_t i = 1; i <= methods; ++i)
      add(kRundownProvider, 144, 1'000'000'000, 1, method(i, "m" + std::to_string(i)));
    return add(kRundownProvider, 146, 1'000'000'000, 1, "");
  }

  void play(nettrace::Handler& handler) const {
    handler.on_start({.ticks_per_second = 1'000'000, .sampling_interval_ns = 1'000'000});
    for (const Step& step : steps_) {
      if (step.type.provider == "loss") {
        handler.on_loss(step.time, 7);
      } else {
        handler.on_event({.type = &step.type,
                          .ticks = step.time,
                          .thread = step.thread,
                          .stack = step.stack,
                          .payload = step.payload});
      }
    }
  }

  Recording imported(size_t* chunks = nullptr) const {
    Merger merger;
    const Replay replay = [&](nettrace::Handler& handler) -> Result<std::string> {
      play(handler);
      return "";
    };
    const Result<> done = import_trace(replay, {}, [&](Recording&& chunk) -> Result<> {
      if (chunks != nullptr) ++*chunks;
      merger.add(std::move(chunk));
      return {};
    });
    EXPECT_TRUE(done) << done.error().message;
    return std::move(merger).take();
  }

 private:
  struct Step {
    nettrace::EventType type;
    int64_t time;
    uint64_t thread;
    std::string payload;
    Stacks stack;
  };
  std::deque<Step> steps_;
};

// "m1;m2 START+WEIGHT"
std::vector<std::string> samples_of(const Recording& recording) {
  std::vector<std::string> lines;
  for (const Sample& sample : recording.samples) {
    std::string line;
    for (const FrameId frame : recording.frames_of(sample.stack))
      line.append(line.empty() ? "" : ";") += recording.frames[frame].function;
    lines.push_back(fmt::format("{} {}+{}", line, sample.time_ns / 1000, sample.weight / 1000));
  }
  return lines;
}

Stacks chain(uint64_t first, size_t count) {
  Stacks methods(count);
  std::iota(methods.begin(), methods.end(), first);
  return methods;
}

TEST(Importer, ASampleLastsUntilTheNextTickOfItsThread) {
  Script script;
  script.sample(0, 1, {1})
      .sample(0, 2, {3})
      .sample(1500, 1, {1})
      .sample(9000, 1, {1, 2})
      .sample(9000, 2, {3});
  EXPECT_THAT(samples_of(script.rundown(3).imported()),
              ElementsAre("m1 0+9000", "m3 0+1000", "m1;m2 9000+1000", "m3 9000+1000"));
}

TEST(Importer, AWindowKeepsOnlyItsOwnEventsAndItsWeightsAddUp) {
  RecordingBuilder builder(0, "eventpipe", {}, {});
  CodeMap code;
  Importer importer(builder, code, {.wanted = {.exception = true}});
  Script script;
  for (int64_t time = 0; time < 300; ++time) script.runtime(80, time, 1, wide("Oops"), {1});
  script.play(importer);
  importer.end_stream(300'000);

  importer.keep_between(100'000, 199'000);
  script.play(importer);
  importer.end_stream(199'000);
  importer.scale_last_stream(1.25);
  importer.scale_last_stream(2);
  importer.finish(300'000);
  const std::vector<Sample> samples = builder.cut(300'000).samples;
  EXPECT_EQ(samples.size(), 400);
  EXPECT_EQ(std::transform_reduce(samples.begin(), samples.end(), int64_t{0}, std::plus(),
                                  std::mem_fn(&Sample::weight)),
            300 + 250);
}

TEST(Importer, LostTimeGoesToNoStack) {
  const Recording recording =
      Script().sample(0, 1, {1}).lose(50'000).sample(50'000, 1, {1}).rundown(1).imported();
  EXPECT_THAT(samples_of(recording), ElementsAre("m1 0+1000", "m1 50000+1000"));
  ASSERT_EQ(recording.losses.size(), 1U);
  EXPECT_EQ(recording.losses[0].count, 7U);
}

TEST(Importer, ChunksLoseNoTime) {
  constexpr int64_t kTicks = 60'000;
  Script script;
  for (int64_t i = 0; i < kTicks; ++i) script.sample(i * 1200, 1, {1 + static_cast<uint64_t>(i % 2)});
  size_t chunks = 0;
  const Recording recording = script.rundown(2).imported(&chunks);
  EXPECT_GT(chunks, 1U);
  ASSERT_EQ(recording.samples.size(), size_t{kTicks});
  int64_t covered_ns = 0;
  for (const Sample& sample : recording.samples)
    covered_ns += sample.time_ns == covered_ns ? sample.weight : 0;
  EXPECT_EQ(covered_ns, ((kTicks - 1) * 1200 + 1000) * 1000);
}

TEST(Importer, NamesAnAddressAsOfItsTime) {
  Script script;
  script.runtime(143, 10, 1, Script::method(1, "old"))
      .sample(1000, 1, {1})
      .runtime(144, 1500, 1, Script::method(1, "old"));
  script.runtime(143, 1600, 1, Script::method(1, "young")).sample(2000, 1, {1, 8, 9});
  const Recording recording = script.imported();
  EXPECT_THAT(samples_of(recording), ElementsAre("old 1000+1000", "young;[unknown] 2000+1000"));
  EXPECT_THAT(recording.note_texts(), Contains(HasSubstr("no rundown")));
}

TEST(Importer, RejoinsOnlyWithoutDoubt) {
  const auto first = [](Script script) { return samples_of(script.rundown(130).imported()).front(); };
  const Script cut = Script().sample(0, 1, chain(4, 100));
  EXPECT_THAT(first(cut), StartsWith("[truncated];m4;"));
  EXPECT_THAT(first(Script(cut).sample(1000, 1, chain(1, 10))), StartsWith("m1;m2;m3;m4;m5;"));
  EXPECT_THAT(first(Script(cut).sample(1000, 1, chain(4, 2))), StartsWith("m4;m5;"));  // exactly 100 deep
  EXPECT_THAT(first(Script(cut).sample(1000, 2, chain(1, 10))), StartsWith("[truncated]"));
  EXPECT_THAT(first(Script(cut).sample(1000, 1, chain(1, 10)).sample(2000, 1, {1, 120, 3})),
              StartsWith("[truncated]"));
  EXPECT_THAT(first(Script().sample(0, 1, Stacks(100, 2)).sample(1000, 1, {1, 2})),
              StartsWith("[truncated]"));
}

TEST(Importer, PairsLockWaitsAndKeepsADeadlock) {
  const std::string head = packed(uint8_t{0}, uint16_t{9});
  Script script;
  script.runtime(81, 100, 1, head, {1}).runtime(91, 400, 1, head);  // MonoVM states no duration
  script.runtime(81, 500, 2, head, {2})
      .runtime(81, 600, 1, head, {1})
      .runtime(91, 900, 1, head + packed(250e3));
  EXPECT_THAT(samples_of(script.rundown(2).imported()),
              ElementsAre("m1 100+300", "m1 600+250", "m2 500+400"));
}

TEST(Importer, EachChunkGetsItsPartOfAnOpenWait) {
  RecordingBuilder builder(0, "eventpipe", {}, {});
  CodeMap code;
  code.add({.start = 0x100, .size = 0x80, .method_name = "stuck"}, 0);
  Importer importer(builder, code, {.wanted = {.lock = true}});
  const std::string head = packed(uint8_t{0}, uint16_t{9});
  Script().runtime(81, 100, 1, head, {1}).play(importer);
  const auto chunk_until = [&](int64_t time) {
    importer.settle(time * kMicrosecond);
    importer.flush();
    return samples_of(builder.cut(time * kMicrosecond));
  };
  EXPECT_THAT(chunk_until(1000), ElementsAre("stuck 100+900"));
  EXPECT_THAT(chunk_until(2000), ElementsAre("stuck 1000+1000"));
  Script().runtime(91, 2500, 1, head + packed(2400e3)).play(importer);
  EXPECT_THAT(chunk_until(3000), ElementsAre("stuck 2000+500"));
  EXPECT_THAT(chunk_until(4000), ElementsAre());
}

TEST(Importer, CountsAnExceptionOnceThoughItsRethrowOnAnotherThreadComesFirst) {
  const auto thrown = [](const std::string& message, uint16_t flags) {
    return wide("Oops") + wide(message) + packed(uint64_t{0}, 0, flags);
  };
  Script script;
  script.runtime(80, 20, 2, thrown("a", 4), {2}).runtime(80, 10, 1, thrown("a", 0), {1});
  // Its first throw was before the trace.
  script.runtime(80, 30, 2, thrown("b", 4), {2}).runtime(80, 31, 2, thrown("b", 4), {3});
  EXPECT_THAT(samples_of(script.rundown(3).imported()), ElementsAre("m1;Oops 10+0", "m2;Oops 30+0"));
}

TEST(Importer, WeighsASampledObjectByItsChance) {
  const auto object = [](uint64_t size) {
    return packed(0, uint16_t{0}, uint64_t{0}) + wide("Parcel") + packed(uint64_t{0}, size);
  };
  const Recording recording = Script()
                                  .runtime(303, 0, 1, object(24), {1})
                                  .runtime(303, 0, 1, object(8'000'000), {1})
                                  .rundown(1)
                                  .imported();
  EXPECT_THAT(samples_of(recording), ElementsAre("m1;Parcel 0+102", "m1;Parcel 0+8000"));
}

TEST(Importer, GivesPausesToTheirCollectionsAndIgnoresTheSamplers) {
  Script script;
  script.runtime(9, 500, 2, packed(6))
      .runtime(3, 550, 2, "")
      .runtime(2, 600, 2, packed(4));  // the background thread
  script.runtime(9, 10, 3, packed(0)).runtime(3, 20, 3, "");
  script.runtime(9, 100, 1, packed(1)).runtime(1, 110, 1, packed(4, 2, 0, 1)).runtime(3, 150, 1, "");
  script.runtime(9, 300, 1, packed(1))
      .runtime(1, 310, 1, packed(5, 0, 1, 2))
      .runtime(2, 320, 1, packed(5))
      .runtime(3, 330, 1, "");
  const Recording recording = script.imported();
  std::vector<std::string> spans;
  spans.reserve(recording.spans.size());
  for (const Span& span : recording.spans)
    spans.push_back(fmt::format("{} {} {}-{}", span.name, recording.label_sets[span.attributes].at(kGcNumber),
                                span.start_ns / 1000, span.end_ns / 1000));
  EXPECT_THAT(spans, ::testing::UnorderedElementsAre("GC pause 4 100-150", "GC pause 5 300-330",
                                                     "GC pause 4 500-550", "GC 5 310-320", "GC 4 110-600"));
}

TEST(Importer, LiveSamplesWaitForNamesAndShareThreads) {
  RecordingBuilder builder(0, "probe", {Event::cpu}, {});
  builder.add_thread({.ns_id = 1, .name = "main"});
  builder.add_process_span(kGcPauseSpan, 0, 1);
  CodeMap code;
  Importer importer(builder, code, {.wanted = {.exception = true, .gc = true}, .shares_threads = true});
  Script().runtime(80, 5, 1, wide("Oops"), {1}).play(importer);
  importer.flush(false);
  const Recording early = builder.cut(10'000);
  EXPECT_TRUE(early.samples.empty() && early.spans.empty());
  code.add({.start = 0x100, .size = 0x80, .method_name = "late"}, 0);
  importer.finish(20'000);
  const Recording last = builder.cut(20'000);
  EXPECT_THAT(samples_of(last), ElementsAre("late;Oops 5+0"));
  ASSERT_EQ(last.threads.size(), 1U);
  EXPECT_EQ(last.samples[0].thread, 0U);
  EXPECT_THAT(last.events, ElementsAre(Event::cpu, Event::exception));
}

TEST(Importer, AnyPayloadsGiveAValidRecording) {
  testing::for_seeds(150, [](testing::Random& random) {
    constexpr std::array kIds{1, 2, 3, 4, 9, 10, 73, 74, 80, 81, 91, 141, 143, 144, 145, 154, 187, 303};
    Script script;
    for (int i = 0; i < 60; ++i) {
      const auto time = static_cast<int64_t>(random.one_in(30) ? random.any() : random.below(9000));
      const std::string payload =
          random.one_in(2) ? random.bytes(120) : random.text_from({"\0\0\0\1", 4}, 120);
      script.runtime(kIds[random.below(kIds.size())], time, random.below(3), payload,
                     chain(1, random.below(102)));
      script.sample(time, random.below(3), chain(1, random.below(3)));
    }
    EXPECT_FALSE(script.imported().samples.empty());  // the import validates each chunk
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::events

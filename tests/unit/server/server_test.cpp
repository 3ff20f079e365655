#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "base/file.h"
#include "server/api.h"
#include "server/sample_labels.h"
#include "server/timeline_codec.h"
#include "server/timeline_merger.h"
#include "support/stored_profiles.h"

namespace hotprobe::server {
namespace {

using namespace profile;
using namespace hotprobe::testing;

TEST(OpenApi, ListsExactlyTheRoutesWithWhatTheyNeed) {
  const auto document =
      nlohmann::json::parse(read_file(HOTPROBE_SOURCE_DIR "/docs/openapi.json", 1 << 20).value());
  std::set<std::string> documented;
  for (const auto& [path, item] : document["paths"].items()) {
    for (const auto& [method, operation] : item.items())
      documented.insert(fmt::format("{} {} {}", method, path, operation["x-access"].get<std::string>()));
  }
  constexpr std::array kNeeds{"anyone", "token", "read", "write"};
  std::set<std::string> served;
  for (const Api::Route& route : Api::routes())
    served.insert(
        fmt::format("{} {} {}", to_lower(route.method), route.path, kNeeds[static_cast<size_t>(route.need)]));
  EXPECT_EQ(documented, served);
}

Recording uneven_recording(Random& random) {
  Recording recording = random_recording(random);
  for (Sample& sample : recording.samples) {
    sample.weight += static_cast<int64_t>(random.below(1000));
    sample.count = random.below(3);
    if (sample.event == Event::wall) sample.time_ns += static_cast<int64_t>(random.below(1000));
    if (random.one_in(20)) sample.thread = kNoThread;
  }
  recording.spans.push_back({.start_ns = 1, .end_ns = 2, .name = "GC pause"});
  if (random.one_in(2)) {
    recording.contexts.insert(recording.contexts.end(), {{"trace", "outer"}, {"trace", "inner", 1}});
    recording.spans.back().context = 1;
    for (Sample& sample : recording.samples) sample.context = random.below(3);
  }
  recording.counters.push_back({1, "heap", 0.5});
  recording.losses.push_back({1, 2, "full", 3});
  recording.usage.cost_ns = 5;
  recording.notes = {{"a note"}};
  recording.partial_reason = "the process exited";
  recording.cleanup = Cleanup::verified;
  return recording;
}

TEST(Timeline, KeepsAllButTheOrderOfThreadsAndTheDictionaries) {
  for_seeds(200, [](Random& random) {
    Recording recording = uneven_recording(random);
    std::vector<uint64_t> ids(recording.stacks.size());
    for (uint64_t& id : ids) id = random.any();
    Timeline timeline = decode_timeline(encode_timeline(recording, ids).value()).value();

    Recording& back = timeline.recording;
    for (Sample& sample : back.samples)
      sample.stack = std::ranges::find(ids, timeline.stack_ids[sample.stack]) - ids.begin();
    back.stacks = recording.stacks;
    back.processes = decode_processes(encode_processes(recording.processes).value()).value();
    for (const Frame& frame : recording.frames) {
      std::string bytes;
      append_frame(bytes, frame);
      back.frames.push_back(decode_frame(bytes));
    }
    std::ranges::stable_sort(recording.samples, {},
                             [](const Sample& s) { return std::pair(s.event, s.thread); });
    EXPECT_EQ(back, recording);
  });
}

TEST(Timeline, DamageIsNoticed) {
  for_seeds(500, [](Random& random) {
    const Recording recording = uneven_recording(random);
    std::vector<uint64_t> ids(recording.stacks.size());
    std::iota(ids.begin(), ids.end(), 0);
    const std::string blob = encode_timeline(recording, ids).value();
    if (const auto damaged = decode_timeline(random.damaged(blob))) {
      EXPECT_EQ(damaged->recording, decode_timeline(blob)->recording);
    }
  });
}

TEST(Totals, ACountBeyond32BitsIsSplit) {
  Recording recording;
  append_total(recording, {.weight = 9}, uint64_t{UINT32_MAX} + 2);
  EXPECT_EQ(weights_of(recording).begin()->second,
            (std::pair<int64_t, uint64_t>(9, uint64_t{UINT32_MAX} + 2)));
}

TEST(SampleLabels, ComeBackAndLeaveNoFrame) {
  for_seeds(200, [](Random& random) {
    Recording recording = random_recording(random);
    recording.frames[0] = {.function = "[labels]", .kind = FrameKind::synthetic};
    for (int i = 0; i < 3; ++i) recording.label_sets.push_back({{"path", random.text_from("/a&=% +", 5)}});
    for (Sample& sample : recording.samples) sample.labels = random.below(4);
    Recording stored = recording;
    fold_sample_labels(stored);
    EXPECT_EQ(stored.label_sets.size(), 1);
    unfold_sample_labels(stored);
    EXPECT_TRUE(Validator().check(stored));
    EXPECT_EQ(weights_of(stored), weights_of(recording));
    EXPECT_EQ(stored.stacks, recording.stacks);
  });
}

TEST(TimelineMerger, KeepsEachThreadInTimeOrderWhateverComesFirst) {
  for_seeds(100, [](Random& random) {
    TimelineMerger merger;
    Weights expected;
    for (uint8_t id = 0; id < 8; ++id) {
      Recording chunk =
          moved_to(random_recording(random), kUploadTimeS + static_cast<int64_t>(random.below(20)));
      chunk.processes[0].pid = random.below(2);
      add_weights(expected, chunk);
      ASSERT_TRUE(merger.add({id}, std::move(chunk)));
    }
    const Recording merged = std::move(merger).take();
    ASSERT_TRUE(Validator().check(merged));
    EXPECT_EQ(weights_of(merged), expected);
    std::map<std::pair<uint64_t, Event>, int64_t> reached_ns;
    for (const Sample& sample : merged.samples)
      EXPECT_LE(std::exchange(reached_ns[{merged.threads[sample.thread].id, sample.event}], sample.time_ns),
                sample.time_ns);
  });
}

TEST(TimelineMerger, NumbersThreadsInTheOrderOfTheirIds) {
  TimelineMerger merger;
  ASSERT_TRUE(merger.add({}, {.processes = {{}},
                              .threads = {{.id = 9, .name = "second"}, {.id = 4, .name = "first"}},
                              .samples = {{.thread = 0}}}));
  const Recording merged = std::move(merger).take();
  EXPECT_EQ(merged.threads, (std::vector<Thread>{{.id = 1, .name = "first"}, {.id = 2, .name = "second"}}));
  EXPECT_EQ(merged.samples.at(0).thread, 1);
}

TEST(Upload, DamageGivesA4xxOrValidProfiles) {
  for_seeds(500, [](Random& random) {
    const std::string body =
        random.damaged(random.one_in(2) ? encode_file(random_recording(random)).value() : "a;b 1\na;c 22\n");
    const Outcome<Prepared> outcome = prepare({"shop", {}, body, kUploadTimeS}, 1 << 20);
    if (outcome) {
      EXPECT_TRUE(Validator().check(outcome->profiles.at(0).recording));
    } else {
      EXPECT_EQ(outcome.error().status / 100, 4);
    }
  });
}

TEST(Upload, IsKnownByItsLabelsAndContent) {
  Random random(1);
  const Recording recording = random_recording(random);
  EXPECT_EQ(prepared(recording).id, prepared(recording, {{"pod", ""}}).id);
  EXPECT_NE(prepared(recording, {{"a", "bc"}}).id, prepared(recording, {{"ab", "c"}}).id);
  EXPECT_NE(prepared(recording).id, prepared(moved_to(recording, kUploadTimeS)).id);
  EXPECT_EQ(prepared(recording).series_id, prepared(moved_to(recording, kUploadTimeS)).series_id);
}

TEST(Parameters, AnyQueryIsRefusedOrGivesARange) {
  for_seeds(3000, [](Random& random) {
    Parameters parameters({{"from", random.text_from("-0199.hd", 11)},
                           {"to", random.text_from("-0199.hd", 11)},
                           {"label", random.text_from("a=\xFF", 3) + "=b"}},
                          kUploadTimeS);
    if (const auto selector = parameters.selector(false)) {
      EXPECT_TRUE(0 <= selector->from_s && selector->from_s <= selector->to_s &&
                  selector->to_s <= kEndOfTimeS);
      EXPECT_TRUE(selector->matches(decode_labels(encode_labels(selector->labels))));
      EXPECT_TRUE(parameters.finish());
    }
  });
  EXPECT_EQ(Parameters({{"from", "now-90m"}}, 10'000).time("from").value(), 4600);
}

TEST(Access, ACookieEndsAfter12HoursAndSurvivesNoDamage) {
  const Access access({{"secret", {.read = true}}}, true);
  const std::string header =
      access.cookie_for({.headers = {{"Authorization", "Bearer secret"}}}, 1000, false);
  const std::string cookie = header.substr(0, header.find(';'));
  const auto reads = [&](const std::string& text, int64_t now_s) {
    return access.rights_of({.headers = {{"Cookie", text}}}, now_s).read;
  };
  EXPECT_TRUE(reads(cookie, 1000 + 12 * 3600 - 1));
  EXPECT_FALSE(reads(cookie, 1000 + 12 * 3600));
  for_seeds(500, [&](Random& random) {
    const std::string damaged = random.damaged(cookie);
    EXPECT_EQ(reads(damaged, 1000), damaged == cookie);
  });
}

TEST(Gate, TurnsAwayWhoeverCannotWait) {
  for (const size_t most_waiting : {0, 1}) {
    Gate gate(1, most_waiting, kMillisecond);
    Gate::Pass pass = gate.enter();
    EXPECT_TRUE(pass);
    EXPECT_FALSE(gate.enter());
    pass.reset();
    EXPECT_TRUE(gate.enter());
  }
}

}  // namespace
}  // namespace hotprobe::server

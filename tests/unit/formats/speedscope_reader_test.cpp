#include <gmock/gmock.h>

#include "formats/gzip.h"
#include "formats/speedscope.h"
#include "imports.h"
#include "profile/file_format.h"
#include "profile/units.h"
#include "support/recordings.h"

namespace hotprobe::formats {
namespace {

using namespace profile;
using ::testing::Contains;
using ::testing::ElementsAre;
using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;

// The frames come last, as the format allows.
std::string file_of(const std::string& profiles) {
  return R"({"profiles": [)" + profiles +
         R"(], "other": {"name": [1]}, "shared": {"frames": [{"name": "a", "file": null}, {"name": "b"}, {"name": "c"}]}})";
}

std::string sampled(const std::string& unit, const std::string& samples = "[0, 1], [0]",
                    const std::string& weights = "3, 2") {
  return fmt::format(R"({{"samples": [{}], "weights": [{}], "type": "sampled", "name": "s", "unit": "{}"}})",
                     samples, weights, unit);
}

// "O0@5 C0@7"
std::string evented(std::string_view script, const std::string& unit = "milliseconds") {
  std::string events;
  while (!script.empty()) {
    std::string_view word = take_word(script);
    const std::string_view head = take_until(word, '@');
    events += fmt::format(R"({}{{"at": {}, "frame": {}, "type": "{}"}})", events.empty() ? "" : ",", word,
                          head.substr(1), head[0]);
  }
  return fmt::format(R"({{"events": [{}], "type": "evented", "name": "e", "startValue": 5, "unit": "{}"}})",
                     events, unit);
}

TEST(SpeedscopeReader, ReadsEveryUnitOfBothTypes) {
  for (const auto& [unit, scale] : {std::pair<std::string, int64_t>{"nanoseconds", 1},
                                    {"microseconds", kMicrosecond},
                                    {"milliseconds", kMillisecond},
                                    {"seconds", kSecond},
                                    {"bytes", 1},
                                    {"none", 1}}) {
    const Weights expected{{"a;b", 3 * scale}, {"a", 2 * scale}};
    const Event event = unit == "bytes" ? Event::alloc : Event::cpu;
    const Recording samples = decoded(file_of(sampled(unit))).value();
    EXPECT_EQ(weights_of(samples, event), expected) << unit;
    EXPECT_EQ(unit_of(samples, event) == Unit::count, unit == "none");
    const Recording events = decoded(file_of(evented("O0@5 O1@6 C1@9 C0@10", unit))).value();
    EXPECT_EQ(weights_of(events, unit.ends_with("seconds") ? Event::wall : event), expected) << unit;
  }
  EXPECT_EQ(weights_of(decoded(file_of(sampled("none", "[0], [1]", "0.25, 2"))).value()),
            (Weights{{"a", 250}, {"b", 2000}}));
}

TEST(SpeedscopeReader, EventsGiveEachStackTheTimeThatItWasOnTop) {
  for_seeds(100, [](Random& random) {
    std::string script;
    std::string path;
    Weights expected;
    int64_t now = 5;
    for (int left = 40; left > 0 || !path.empty(); --left) {
      const auto passed = static_cast<int64_t>(random.below(4));
      now += passed;
      if (!path.empty() && passed > 0) expected[path.substr(1)] += passed * kMillisecond;
      if (path.empty() || (left > 0 && random.one_in(2))) {
        const uint64_t frame = random.below(3);
        script += fmt::format(" O{}@{}", frame, now);
        path += fmt::format(";{}", "abc"[frame]);
      } else {
        script += fmt::format(" C{}@{}", path.back() - 'a', now);
        path.resize(path.size() - 2);
      }
    }
    const Recording recording = decoded(file_of(evented(script))).value();
    EXPECT_EQ(weights_of(recording, Event::wall), expected);
    EXPECT_EQ(recording.threads.at(0).name, "e");
    EXPECT_LE(recording.end_ns, (now - 5) * kMillisecond);
  });
}

TEST(SpeedscopeReader, TimeStartsAtTheEarliestStartOrEvent) {
  const Recording recording = decoded(file_of(evented("O0@7 C0@9") + "," + evented("O1@2 C1@3"))).value();
  EXPECT_EQ(recording.threads.at(0).start_ns, 5 * kMillisecond);
  EXPECT_EQ(recording.end_ns, 7 * kMillisecond);
}

TEST(SpeedscopeReader, OurOwnExportCountsEachThreadOnce) {
  for_seeds(100, [](Random& random) {
    const Recording recording = testing::random_recording(random);
    const Recording imported = decoded(written(write_speedscope, recording)).value();
    for (const Event event : {Event::cpu, Event::wall})
      EXPECT_EQ(weights_of(imported, event), weights_of(recording, event));
  });
}

TEST(SpeedscopeReader, DotnetTracesFramesAreNamedAsOurs) {
  const std::string file =
      R"json({"exporter": "Microsoft.Diagnostics.Tracing.TraceEvent@3.1.23.0", "shared": {"frames": [
    {"name": "Process64 Shop (41) Args: --password=se!cret"}, {"name": "Thread (42)"},
    {"name": "Shop!Shop.Orders+<GetAsync>d__4.MoveNext()"}, {"name": "Shop!Shop.Cart..ctor(class System.String)"},
    {"name": "CPU_TIME"}]}, "profiles": [)json" +
      evented("O0@5 O1@5 O2@5 O3@5 O4@5 C4@8 C3@8 C2@8 C1@8 C0@8") + "]}";
  const Recording recording = decoded(file).value();
  EXPECT_EQ(weights_of(recording, Event::wall, true),
            (Weights{{"Shop.Orders.GetAsync Shop :0;Shop.Cart.Cart Shop :0", 3 * kMillisecond}}));
  EXPECT_EQ(recording.samples.at(0).state, ThreadState::running);
  EXPECT_EQ(recording.processes.at(0).command, "Shop");
  EXPECT_EQ(recording.processes.at(0).pid, 41);
}

TEST(SpeedscopeReader, ReadsAsPeopleSaveIt) {
  const std::string clean = file_of(sampled("none"));
  for (const std::string& file :
       {"\xEF\xBB\xBF" + clean, "\r\n{\r\n  " + clean.substr(1) + "\r\n", gzip(clean).value()})
    EXPECT_THAT(counts_of(decoded(file).value()), ElementsAre(3, 2));
  EXPECT_EQ(weights_of(decoded("{main};work 3\n").value()), (Weights{{"{main};work", 3}}));
}

TEST(SpeedscopeReader, NamesWhatIsWrongOrLeftOut) {
  for (const auto& [file, cause] : std::vector<std::pair<std::string, std::string>>{
           {file_of(sampled("none")).substr(0, 50), "cut short"},
           {"{\"a\":\n x}", "offset 7, in line 2"},
           {"{\"a\":" + std::string(100, '['), "nested more than 64"},
           {R"({"traceEvents": []})", "not speedscope's"},
           {file_of(sampled("hours")), "profile 1: its unit is 'hours'"},
           {file_of(sampled("none", "[3], [0]")), "frame 3"},
           {file_of(sampled("none", "[-1], [0]")), "frame -1"},
           {file_of(sampled("none", "[0]")), "1 samples and 2 weights"},
           {file_of(sampled("none", "[0]", "-1")), "weight 1 is negative"},
           {file_of(sampled("none", "[0]", "\"1\"")), "an item of \"weights\" is not a number"},
           {file_of(sampled("seconds", "[0]", "1e300")), "too large"},
           {file_of(evented("O0@6 C0@5")), "event 2: it is earlier"},
           {file_of(evented("O0@5 O1@5 C0@6")), "event 3: it closes frame 0"},
           {file_of(evented("O0@5")), "never closed"},
           {file_of(evented("X0@5")), "O or C"},
       })
    EXPECT_THAT(error_of(file), HasSubstr(cause));
  EXPECT_THAT(decoded(file_of(sampled("none") + "," + sampled("bytes")))->note_texts(),
              Contains(HasSubstr("left out are profiles without a unit")));
}

TEST(SpeedscopeReader, WhatSurvivesDamageCanBeSaved) {
  int accepted = 0;
  for_seeds(2000, [&](Random& random) {
    std::string file = file_of(sampled("seconds") + "," + evented("O0@5 O1@6 C1@9 C0@10"));
    file[random.below(file.size())] = "0139-.e[]{}\",: "[random.below(15)];
    const Result<Recording> damaged = decoded(file);
    if (!damaged) return;
    ++accepted;
    EXPECT_TRUE(decoded(encode_file(*damaged).value()));
  });
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace hotprobe::formats

#include <gmock/gmock.h>

#include "analysis/quality.h"
#include "base/clock.h"
#include "base/file.h"
#include "imports.h"
#include "profile/file_format.h"
#include "profile/units.h"
#include "support/property.h"

namespace hotprobe::formats {
namespace {

using namespace profile;
using namespace std::string_literals;
using ::testing::Contains;
using ::testing::ElementsAre;
using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;

std::string fixture(const std::string& name) {
  return read_file(HOTPROBE_SOURCE_DIR "/tests/fixtures/perf/" + name + ".txt", 1 << 20).value();
}

template <typename Choices>
auto one_of(Random& random, const Choices& choices) {
  return choices[random.below(choices.size())];
}

// With the fields that -F may choose, in perf's own widths.
TEST(PerfScript, EveryLayoutGivesTheSameStacks) {
  const std::vector<std::string> commands{"app",       "dd",         "php-fpm: pool", ".NET TP Worker",
                                          "worker 12", "kworker/0:1"};
  const std::vector<std::string> symbols{"main", "add", "operator()(int) const",
                                         "std::function<void (int)>::f"};
  const std::vector<std::string> files{"/bin/app", "/my app (old)/lib.so", "/memfd:code (deleted)", "[vdso]"};
  for_seeds(500, [&](Random& random) {
    const bool has_graph = !random.one_in(4);
    const bool has_time = !random.one_in(4);
    const bool has_event = !random.one_in(4) || (!has_time && !has_graph);
    const bool has_period = (has_time || has_event) && !random.one_in(4);
    const bool has_files = !random.one_in(4);
    const std::string ids = random.one_in(2) ? " 4711/4712  " : "  4712 ";
    const std::string core = random.one_in(2) ? "[003] " : "";
    const std::string end = one_of(random, std::vector{"\n"s, "\r\n"s, "\r"s});
    const std::string command = one_of(random, commands);
    std::string text = random.one_in(2) ? "# ========" + end + "#" + end : "";
    Weights expected;
    for (int sample = 0; sample < 5; ++sample) {
      const uint64_t period = 1 + random.below(5'000'000);
      text += fmt::format("{:>{}}{}{}", command, has_graph ? 1 : 16, ids, core);
      if (has_time) text += fmt::format("{:5}.{:06}: ", 100 + sample, random.below(1'000'000));
      if (has_period) text += fmt::format("{:10} ", period);
      if (has_event) text += "cpu-clock:ppp: ";
      std::string stack;
      for (uint64_t left = has_graph ? 1 + random.below(4) : 1; left > 0; --left) {
        const std::string symbol = one_of(random, symbols);
        text += fmt::format("{}{:16x} {}+0x1b", has_graph ? end + "\t" : " ", random.below(0xFFFF), symbol);
        if (has_files) text += " (" + one_of(random, files) + ")";
        stack.insert(0, symbol + (stack.empty() ? "" : ";"));
      }
      text += has_graph ? end + end : end;
      expected[stack] += has_period ? period : 1;
    }
    if (!has_time && !has_graph && !has_files) return;  // too little to be told from other text
    const Result<Recording> recording = decoded(text);
    ASSERT_TRUE(recording) << text << recording.error().message;
    EXPECT_EQ(weights_of(*recording), expected) << text;
    EXPECT_EQ(analysis::quality_of(*recording).samples, 5);
    const bool is_time = has_event && has_period;
    EXPECT_EQ(unit_of(*recording, Event::cpu), is_time ? Unit::nanoseconds : Unit::count);
    if (!is_time || !has_time) return;
    ASSERT_EQ(recording->threads.size(), 1);
    EXPECT_EQ(std::pair(recording->threads[0].name, recording->threads[0].os_id), std::pair(command, 4712U));
  });
}

TEST(PerfScript, RealOutputHasPerfsOwnFigures) {
  const Recording recording = decoded(fixture("two-events")).value();
  EXPECT_EQ(analysis::quality_of(recording).samples, 11);
  int64_t hot_ns = 0;
  for (const auto& [stack, weight] : weights_of(recording))
    hot_ns += stack.ends_with(";main;hot") ? weight : 0;
  EXPECT_EQ(hot_ns, 6'688'962);
  EXPECT_THAT(recording.note_texts(),
              ElementsAre("left out are samples of other events: page-faults/period=40/ (1)"));
  EXPECT_EQ(recording.processes.at(0).command, "my app");
}

TEST(PerfScript, FramesKeepTheirKindAndPlace) {
  const Recording recording =
      decoded(
          "app 1 1.0: 7 cpu_core/cycles/P:\n"
          "\tffffffff81734973 read+0x1 ([kernel.kallsyms])\n"
          "\t 10 inner+0x1 (inlined)\n"
          "  app.c:3 (inlined)\n"
          "\t 10 outer+0x1 (/bin/app)\n"
          "\t 20 [unknown] ([unknown])\n"
          "\t 30 instance uint8[] [Shop] Shop.Orders+<GetAsync>d__4::MoveNext()[QuickJitted]+0x9 "
          "(/tmp/perf-1.map)\n\n"
          "app 1 1.1: PERF_RECORD_LOST lost 4\n"
          "app 1 1.2: 2 cpu_atom/cycles/P:\n\n")
          .value();
  EXPECT_EQ(weights_of(recording, Event::cpu, true),
            (Weights{{"Shop.Orders.GetAsync Shop :0;[unknown]  :0;outer app :0;inner app app.c:3;"
                      "read [kernel.kallsyms] :0",
                      7},
                     {"", 2}}));
  EXPECT_EQ(recording.frames.back().kind, FrameKind::kernel);
  EXPECT_EQ(analysis::quality_of(recording).lost, 4);
  EXPECT_THAT(recording.note_texts(), Contains(HasSubstr("perf's cycles")));
}

TEST(PerfScript, BlankLinesDoNotSplitAStack) {
  const std::string whole = fixture("dotnet");
  std::string spaced;
  for (const char c : whole) spaced += c == '\n' ? "\r\r\n" : std::string(1, c);
  EXPECT_EQ(weights_of(decoded(spaced).value()), weights_of(decoded(whole).value()));
  EXPECT_THAT(error_of(whole.substr(whole.find('\t'))), HasSubstr("line 1: a frame comes before"));
}

TEST(PerfScript, SamplesNeedNoHeader) {
  const std::string f = "    564d2a21e159 f (/bin/app)\n";
  const std::string g = "    564d2a21e174 g (/bin/app)\n";
  EXPECT_EQ(weights_of(decoded(" " + f + " " + g + " " + f).value()), (Weights{{"f", 2}, {"g", 1}}));
  EXPECT_EQ(weights_of(decoded("\n\t" + f + "\t" + g + "\n\n\t" + f).value()),
            (Weights{{"g;f", 1}, {"f", 1}}));
  EXPECT_THAT(error_of("              dd  4711 " + f), HasSubstr("line 1: expected"));
}

TEST(PerfScript, AStackAtTheKernelsLimitIsTruncated) {
  std::string text = "app 1 1.0: 7 cycles:\n";
  for (int frame = 0; frame < 127; ++frame) text += "\t 10 f (/bin/app)\n";
  EXPECT_EQ(analysis::quality_of(decoded(text).value()).truncated, 1);
}

TEST(PerfScript, OtherTextIsNotTakenForIt) {
  for (const char* folded : {"app 12\nadd 3\n", "\tadd 12\n", "worker 1 cpu: a;b 3\n", "a;b 1 2.5: c 4\n"})
    EXPECT_EQ(decoded(folded)->engine, "folded (counts)") << folded;
  EXPECT_THAT(error_of("app 1 1.0: 7 cycles:\n\t 10 f (/bin/app)\n\nWarning:\n"),
              HasSubstr("line 4: expected"));
  EXPECT_THAT(error_of("PERFILE2h\0\0\0"s), HasSubstr("perf's own file"));
}

TEST(PerfScript, WhatSurvivesDamageCanBeSaved) {
  const std::string whole = fixture("two-events");
  int accepted = 0;
  for_seeds(300, [&](Random& random) {
    const Result<Recording> damaged = decoded(random.damaged(whole));
    if (!damaged) return;
    ++accepted;
    EXPECT_TRUE(decoded(encode_file(*damaged).value()));
  });
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace hotprobe::formats

#include <gmock/gmock.h>

#include <protozero/pbf_writer.hpp>

#include "analysis/quality.h"
#include "formats/chrome_trace.h"
#include "formats/folded.h"
#include "formats/gzip.h"
#include "formats/pprof.h"
#include "formats/speedscope.h"
#include "imports.h"
#include "profile/file_format.h"
#include "profile/units.h"
#include "support/recordings.h"

namespace hotprobe::formats {
namespace {

using namespace profile;
using namespace std::string_literals;
using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;
using testing::Script;

std::string as_utf16(std::string_view text, bool little_endian) {
  std::string bytes;
  for (const char16_t unit : utf16_from_utf8(text)) {
    bytes += static_cast<char>(little_endian ? unit : unit >> 8);
    bytes += static_cast<char>(little_endian ? unit >> 8 : unit);
  }
  return bytes;
}

TEST(Folded, ReadsAsPeopleSaveIt) {
  const std::string clean = "main;café (int, int) 12\nmain 3\n";
  const std::string mark = "\xEF\xBB\xBF";
  for (const std::string& file : {
           clean,
           "main;café (int, int) 12\r\n\r\n  \r\nmain\t3  "s,
           "main;café (int, int) 12\rmain 3\r"s,
           "# taken in 2024\nmain; café (int, int);  10\nmain 3.0\nmain;café (int, int) 2\nidle 0"s,
           "main;caf\xE9 (int, int) 12\nmain 3\n"s,
           "main;café (int, int) 1e1\rmain;café (int, int) 2\r\nmain 3\n"s,
           mark + clean,
           as_utf16(mark + clean, true),
           as_utf16(mark + clean, false),
           gzip(clean).value(),
           gzip(clean.substr(0, 9)).value() + gzip(clean.substr(9)).value(),
       }) {
    const Result<Recording> recording = decoded(file);
    ASSERT_TRUE(recording) << recording.error().message;
    EXPECT_EQ(weights_of(*recording), (Weights{{"main;café (int, int)", 12}, {"main", 3}})) << file;
    EXPECT_EQ(unit_of(*recording, Event::cpu), Unit::count);
    EXPECT_EQ(analysis::quality_of(*recording).samples, 15);
  }
}

TEST(Folded, NamesABadLine) {
  for (const char* line : {"a;b", "a;b -1", "a;b 1,5", "a;b 1x", "12", "a 99999999999999999999"}) {
    EXPECT_THAT(error_of(fmt::format("a 1\n\n{}\n", line)), HasSubstr("line 3:")) << line;
  }
  std::string deep;
  for (uint32_t i = 0; i <= kMaxStackDepth; ++i) deep += "a;";
  EXPECT_THAT(error_of(deep + " 1"), HasSubstr("line 1: a stack is deeper"));
}

TEST(Folded, KeepsFractionsInProportion) {
  const Recording recording = decoded("a 0.25\nb 2").value();
  EXPECT_EQ(weights_of(recording), (Weights{{"a", 250}, {"b", 2000}}));
  EXPECT_THAT(recording.note_texts(), ::testing::ElementsAre(HasSubstr("fractions"), HasSubstr("estimates")));
}

TEST(Folded, HoldsMicrosecondsAndKeepsItsNumbersThroughARecording) {
  for_seeds(50, [](Random& random) {
    const Recording recording = testing::random_recording(random);
    if (weights_of(recording).empty()) return;
    const std::string folded = written(write_folded, recording);
    const Recording imported = decoded(encode_file(decoded(folded).value()).value()).value();
    Weights expected = weights_of(recording);
    for (auto& [stack, weight] : expected) weight /= kMicrosecond;
    EXPECT_EQ(weights_of(imported), expected);
    EXPECT_EQ(weights_of(decoded(written(write_folded, imported)).value()), expected);
  });
}

TEST(Folded, ANameCannotAddFramesOrLines) {
  Script script;
  script.cpu(script.thread("t"), "x", 1);
  script.recording.frames[0].function = "a;b 5\nc";
  EXPECT_EQ(written(write_folded, script.recording), "a:b 5\\x0ac 10000\n");
}

TEST(Pprof, KeepsEventsModulesAndLines) {
  for_seeds(50, [](Random& random) {
    const Recording recording = testing::random_recording(random);
    const Recording imported = decoded(written(write_pprof, recording)).value();
    for (const Event event : {Event::cpu, Event::wall}) {
      EXPECT_EQ(weights_of(imported, event, true), weights_of(recording, event, true));
    }
    EXPECT_EQ(analysis::quality_of(imported), analysis::quality_of(recording));
    EXPECT_EQ(imported.end_ns, recording.end_ns);
  });
}

// One sample, with unpacked values, in a location where `inner` is inlined into `outer`.
std::string foreign_pprof(const std::string& type, const std::string& unit, int64_t value,
                          uint64_t location = 7) {
  std::string bytes;
  protozero::pbf_writer profile(bytes);
  const auto add_numbers = [](protozero::pbf_writer& parent, uint32_t tag, std::vector<uint64_t> numbers) {
    protozero::pbf_writer message(parent, tag);
    for (uint32_t i = 0; i < numbers.size(); ++i) message.add_uint64(i + 1, numbers[i]);
  };
  add_numbers(profile, 1, {1, 2});
  add_numbers(profile, 2, {location, static_cast<uint64_t>(value)});
  add_numbers(profile, 5, {1, 3});
  add_numbers(profile, 5, {2, 4});
  {
    protozero::pbf_writer inlined(profile, 4);
    inlined.add_uint64(1, 7);
    add_numbers(inlined, 4, {1});
    add_numbers(inlined, 4, {2});
  }
  for (const std::string& text : {""s, type, unit, "inner"s, "outer"s}) profile.add_string(6, text);
  return bytes;
}

TEST(Pprof, ReadsTheUnitsOfOtherTools) {
  const auto read = [](const std::string& type, const std::string& unit, Event event) {
    const Recording recording = decoded(foreign_pprof(type, unit, 5)).value();
    return std::pair(weights_of(recording, event)["outer;inner"], unit_of(recording, event));
  };
  EXPECT_EQ(read("wall", "milliseconds", Event::wall), std::pair(5 * kMillisecond, Unit::nanoseconds));
  EXPECT_EQ(read("inuse_space", "bytes", Event::alloc), std::pair(int64_t{5}, Unit::bytes));
  EXPECT_EQ(read("goroutine", "count", Event::cpu), std::pair(int64_t{5}, Unit::count));
}

TEST(Pprof, NamesWhatIsWrong) {
  EXPECT_THAT(error_of(foreign_pprof("cpu", "nanoseconds", -5)),
              HasSubstr("sample 1: its value is negative"));
  EXPECT_THAT(error_of(foreign_pprof("cpu", "seconds", INT64_MAX)), HasSubstr("too large"));
  EXPECT_THAT(error_of(foreign_pprof("cpu", "nanoseconds", 5, 8)), HasSubstr("location 8"));
  EXPECT_THAT(error_of(gzip(foreign_pprof("cpu", "ns", 5)).value().substr(0, 30)), HasSubstr("cut short"));
}

TEST(Input, WhatSurvivesDamageCanBeWritten) {
  int accepted = 0;
  for_seeds(400, [&](Random& random) {
    const Recording recording = testing::random_recording(random);
    const std::string file = random.one_in(2) ? gunzip(written(write_pprof, recording), 1 << 20).value()
                                              : written(write_folded, recording);
    const Result<Recording> damaged = decoded(random.damaged(file));
    if (!damaged) return;
    ++accepted;
    EXPECT_TRUE(decoded(encode_file(*damaged).value()));
    EXPECT_TRUE(decoded(written(write_pprof, *damaged)));
    EXPECT_THAT(written(write_speedscope, *damaged), HasSubstr("\"profiles\""));
  });
  EXPECT_GT(accepted, 0);
}

TEST(Input, SaysWhatItWasGivenInstead) {
  EXPECT_THAT(error_of(" \n"), HasSubstr("empty"));
  EXPECT_THAT(error_of("{\"traceEvents\":[]}"), HasSubstr("JSON"));
  EXPECT_THAT(error_of("Nettrace\x14\0\0\0"s), HasSubstr("cut short at offset 12"));
}

TEST(Input, GuessesNoEncoding) {
  for (const std::string& file :
       {as_utf16("main 3\n", true), as_utf16("main 3\n", false), "a 1\n\nb\0\0"s,
        gzip(gzip("main 3\n").value()).value(), "X" + encode_file({}).value().substr(1)}) {
    const Result<Recording> read = decoded(file);
    ASSERT_FALSE(read);
    EXPECT_THAT(read.error().message, HasSubstr("not a .hotprobe or folded file, nor valid pprof"));
    EXPECT_THAT(read.error().fix, HasSubstr("byte order mark, and gzip a file only once"));
  }
}

TEST(Gzip, StopsAtItsLimit) {
  EXPECT_THAT(gunzip(gzip(std::string(1 << 20, 'x')).value(), 1 << 17).error().message,
              HasSubstr("more than"));
}

std::string begins_and_ends(const Recording& recording) {
  const std::string trace = written(write_chrome_trace, recording);
  std::string events;
  for (const std::string_view line : split(trace, '\n')) {
    const std::vector<std::string_view> parts = split(line, '"');
    if (parts.size() > 7 && (parts[3] == "B" || parts[3] == "E")) {
      events += fmt::format("{} {}{} ", parts[3], parts[7], parts.back().substr(0, parts.back().find('.')));
    }
  }
  return events;
}

TEST(ChromeTrace, KeepsAFrameOpenWhileItsCalleesChange) {
  Script script;
  const ThreadIndex thread = script.thread("t");
  script.wall(thread, "Main;a", 1);
  script.wall(thread, "Main;b", 2);
  EXPECT_EQ(begins_and_ends(script.recording),
            "B Main:0 B a:0 E a:100000 B b:100000 E b:300000 E Main:300000 ");
  EXPECT_THAT(written(write_chrome_trace, decoded("a 1").value()), HasSubstr("needs times"));
}

TEST(ChromeTrace, ASampleFromBeforeTheStartDelaysNoOther) {
  Script script;
  const ThreadIndex thread = script.thread("t");
  script.wall(thread, "a", 3);
  script.wall(thread, "b", 2);
  script.recording.start_ns += 2 * Script::kWallPeriodNs;
  EXPECT_EQ(begins_and_ends(script.recording), "B a:0 E a:100000 B b:100000 E b:300000 ");
}

}  // namespace
}  // namespace hotprobe::formats

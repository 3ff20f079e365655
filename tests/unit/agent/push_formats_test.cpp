// The limits of Pyroscope and OTLP. tests/e2e/test_agent_formats.py has the fields, read by decoders that are
// not ours.
#include <gmock/gmock.h>

#include <protozero/pbf_reader.hpp>

#include "formats/gzip.h"
#include "formats/otlp.h"
#include "formats/pprof.h"
#include "formats/pyroscope.h"
#include "support/recordings.h"

namespace hotprobe::formats {
namespace {

using testing::for_seeds;
using testing::Random;
using testing::Script;

constexpr size_t kTwoMiB = 2 << 20;
constexpr size_t kFourMiB = 4 << 20;

// All that is found by following these field numbers.
std::vector<std::string> fields_at(const std::string& bytes,
                                   std::initializer_list<protozero::pbf_tag_type> path) {
  std::vector<std::string> found{bytes};
  for (const auto tag : path) {
    for (const std::string& message : std::exchange(found, {})) {
      for (protozero::pbf_reader reader(message); reader.next(tag);) found.push_back(reader.get_bytes());
    }
  }
  return found;
}

int64_t weight_of(const profile::Recording& recording) {
  int64_t total = 0;
  for (const profile::Sample& sample : recording.samples) total += sample.weight;
  return total;
}

// Checks the limits too.
int64_t weight_for_pyroscope(const profile::Recording& recording, const profile::Labels& labels = {}) {
  int64_t total = 0;
  const auto requests = encode_pyroscope(recording, "shop", labels).value();
  for (const std::string& request : requests) {
    EXPECT_LE(fields_at(request, {1, 1}).size(), 30);
    for (const std::string& name : fields_at(request, {1, 1, 1}))
      EXPECT_THAT(name, ::testing::MatchesRegex("[a-zA-Z_][a-zA-Z0-9_]*"));
    for (const std::string& value : fields_at(request, {1, 1, 2})) EXPECT_LE(value.size(), 2048);
    size_t bytes = 0;
    for (const std::string& label : fields_at(request, {1, 1})) bytes += label.size();
    const std::string pprof = gunzip(fields_at(request, {1, 2, 1}).at(0), kFourMiB).value();
    EXPECT_LE(bytes + pprof.size(), kTwoMiB);
    const profile::Recording part = read_pprof(pprof).value();
    EXPECT_LE(part.samples.size(), 16'000);
    EXPECT_TRUE(std::ranges::all_of(
        part.samples, [&](const auto& sample) { return part.frames_of(sample.stack).size() <= 1000; }));
    total += weight_of(part);
  }
  return total;
}

// Checks the limits too. CPU time goes in whole periods.
void expect_otlp_keeps_weight(const profile::Recording& recording) {
  int64_t total = 0, rounding = 0;
  const auto requests = encode_otlp(recording, "shop", {}).value();
  for (const std::string& packed : requests) {
    const std::string request = gunzip(packed, kTwoMiB).value();
    for (const std::string& stack : fields_at(request, {2, 7, 1})) {
      EXPECT_LE(std::ranges::count_if(stack, [](uint8_t byte) { return byte < 0x80; }), 1000);
    }
    for (const std::string& profile : fields_at(request, {1, 2, 2})) {
      protozero::pbf_reader head(profile);
      const bool counts_periods = fields_at(profile, {1}) != fields_at(profile, {5});
      const int64_t period = counts_periods && head.next(6) ? head.get_int64() : 1;
      rounding += period / 2;
      const std::vector<std::string> samples = fields_at(profile, {2});
      EXPECT_LE(samples.size(), 16'000);
      for (const std::string& sample : samples) {
        for (protozero::pbf_reader reader(sample); reader.next(4);) {
          const auto values = reader.get_packed_int64();
          EXPECT_EQ(values.size(), 1);
          total += values.front() * period;
        }
      }
    }
  }
  EXPECT_LE(std::abs(total - weight_of(recording)), rounding);
}

TEST(PushFormats, KeepEveryWeight) {
  for_seeds(40, [](Random& random) {
    const profile::Recording recording = testing::random_recording(random);
    profile::Labels labels;
    for (int i = 0; i < 40; ++i) labels[random.bytes(8)] = random.bytes(random.one_in(20) ? 3000 : 5);
    EXPECT_EQ(weight_for_pyroscope(recording, labels), weight_of(recording));
    expect_otlp_keeps_weight(recording);
  });
}

TEST(PushFormats, SplitWhatIsTooMuchForOneRequest) {
  Script many;
  Script large;
  std::string deep = "A.Root";
  for (int i = 0; i < 1200; ++i) deep += ";A.Again";
  const auto thread = many.thread("main");
  large.thread("main");
  many.cpu(thread, deep, 1);
  for (int i = 0; i < 16'100; ++i) many.cpu(thread, fmt::format("A.F{};A.G{}", i / 128, i % 128), 1);
  for (int i = 0; i < 100; ++i) large.cpu(thread, fmt::format("A.{}{}", i, std::string(50'000, 'x')), 1);
  for (const Script* script : {&many, &large}) {
    EXPECT_EQ(weight_for_pyroscope(script->recording), weight_of(script->recording));
    expect_otlp_keeps_weight(script->recording);
  }
}

TEST(PushFormats, OtlpLeavesOutOnlyPodLabelsToStayWithinPyroscopesLimit) {
  Script script;
  script.cpu(script.thread("main"), "A.Main", 1);
  profile::Labels labels{{"version", "2"}};
  for (int i = 0; i < 23; ++i) labels[fmt::format("label.{}", i)] = "x";
  const std::string request =
      gunzip(encode_otlp(script.recording, "shop", labels).value().at(0), kFourMiB).value();
  const std::vector<std::string> names = fields_at(request, {1, 1, 1, 1});
  EXPECT_EQ(names.size(), 19);
  EXPECT_THAT(names, ::testing::IsSupersetOf({"service.name", "service.version", "k8s.pod.label.0"}));
}

TEST(PushFormats, ReadWhatAnOtlpReceiverAnswers) {
  EXPECT_EQ(otlp_rejection(""), std::nullopt);
  EXPECT_EQ(otlp_rejection("\x0a\x06\x12\x04note"), std::nullopt);
  EXPECT_EQ(otlp_rejection("\x0a\x07\x08\x02\x12\x03old"), "it rejected 2 of the profiles: old");
  EXPECT_EQ(otlp_error("\x08\x03\x12\x03old"), "old");
  EXPECT_EQ(otlp_error("404 page not found\n"), "404 page not found");
  for_seeds(500, [](Random& random) { EXPECT_LE(otlp_error(random.bytes(2000)).size(), 1200); });
}

}  // namespace
}  // namespace hotprobe::formats

#include <gmock/gmock.h>

#include "base/bytes.h"
#include "base/file.h"
#include "formats/gzip.h"
#include "formats/input.h"
#include "formats/run_list.h"
#include "imports.h"
#include "support/property.h"

namespace hotprobe::formats {
namespace {

TEST(RunList, KeepsOrderAndWeightsThroughItsFile) {
  Spill spill;
  std::array<RunList, 2> lists;
  std::array<std::vector<std::pair<uint32_t, int64_t>>, 2> expected;
  testing::Random random(1);
  for (int i = 0; i < 60'000; ++i) {
    const size_t which = random.below(2);
    const auto stack = static_cast<uint32_t>(random.below(3) * 1000);
    const auto weight = static_cast<int64_t>(1 + random.below(1'000'000));
    ASSERT_TRUE(lists[which].add(stack, weight, spill));
    if (expected[which].empty() || expected[which].back().first != stack)
      expected[which].emplace_back(stack, 0);
    expected[which].back().second += weight;
  }
  EXPECT_GT(spill.size, 0U);
  for (size_t which = 0; which < lists.size(); ++which) {
    std::vector<std::pair<uint32_t, int64_t>> runs;
    ASSERT_TRUE(lists[which].for_each(
        spill, [&](uint32_t stack, int64_t weight) { runs.emplace_back(stack, weight); }));
    EXPECT_EQ(runs, expected[which]);
  }
}

TEST(TraceFile, SeveralGzipStreamsAreOneFile) {
  const std::string trace =
      read_file(HOTPROBE_SOURCE_DIR "/tests/fixtures/nettrace/live-jit.nettrace", 1 << 24).value();
  const profile::Recording whole = decoded(trace).value();
  testing::for_seeds(20, [&](testing::Random& random) {
    std::string packed;
    for (size_t at = 0, size = 0; at < trace.size(); at += size) {
      size = random.below(1 << random.below(15));
      packed += gzip(trace.substr(at, size)).value();
    }
    packed.append(random.below(3) * 512, '\0');
    EXPECT_TRUE(decoded(packed).value() == whole);
    EXPECT_TRUE(gunzip(packed, trace.size()).value() == trace);
    EXPECT_THAT(error_of(packed + "junk"), ::testing::HasSubstr("corrupt at offset"));
  });
}

TEST(TraceFile, DamageIsRefusedByOffsetOrHarmless) {
  const std::string trace =
      read_file(HOTPROBE_SOURCE_DIR "/tests/fixtures/nettrace/live-jit.nettrace", 1 << 24).value();
  const std::string zip_header("PK\3\4\0\0\0\0\x08\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 30);
  const std::string gzipped = gzip(trace).value();
  std::string zipped = zip_header + gzipped.substr(10, gzipped.size() - 18);
  std::string fields = gzipped.substr(gzipped.size() - 8, 4);  // the checksum, and then the sizes
  append_raw(fields, static_cast<uint32_t>(zipped.size() - zip_header.size()));
  append_raw(fields, static_cast<uint32_t>(trace.size()));
  zipped.replace(14, fields.size(), fields);
  const auto decode = [](std::string_view bytes) {
    return decode_profile(bytes, testing::importers(),
                          [](const profile::Recording&) -> Result<> { return {}; });
  };
  ASSERT_TRUE(decode(zipped));
  testing::for_seeds(300, [&](testing::Random& random) {
    constexpr size_t kRecognisedBy = 200;
    const std::string& whole = random.one_in(3) ? zipped : trace;
    const Result<> read =
        decode(whole.substr(0, kRecognisedBy) + random.damaged(whole.substr(kRecognisedBy)));
    EXPECT_TRUE(read || read.error().message.contains("offset")) << read.error().message;
  });
}

}  // namespace
}  // namespace hotprobe::formats

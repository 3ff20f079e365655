#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/pacing.h"
#include "base/text.h"
#include "support/property.h"

namespace hotprobe {
namespace {

using testing::for_seeds;
using testing::Random;

TEST(Error, HasTheKindOfItsErrnoAndKeepsItWhenWrapped) {
  EXPECT_EQ(fail("no").error().kind, ErrorKind::other);
  EXPECT_EQ(fail_with_code(ENOENT, "no").error().kind, ErrorKind::other);
  EXPECT_EQ((Error{.error_number = ETIMEDOUT}).kind, ErrorKind::timed_out);
  EXPECT_EQ(wrap(fail_with_code(EPERM, "no").error(), "context").error().kind, ErrorKind::denied);
}

TEST(Pacing, FollowsTheCpuTimeOfTheWorkAndNotASleep) {
  const int64_t before_ns = own_cpu_ns();
  const Pacing pacing(10);
  for (const int64_t from_ns = own_cpu_ns(); own_cpu_ns() - from_ns < 2 * kMillisecond;) {
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const int64_t pause_ns = pacing.pause_ns();
  EXPECT_GE(pause_ns, 20 * kMillisecond);
  EXPECT_LE(pause_ns, 10 * (own_cpu_ns() - before_ns));
  EXPECT_EQ(pacing.pause_ns(3600 * kSecond), 3600 * kSecond);
}

TEST(Duration, ReadsEveryDocumentedForm) {
  EXPECT_EQ(parse_duration("500ms"), 500 * kMillisecond);
  EXPECT_EQ(parse_duration(" 30S "), 30 * kSecond);
  EXPECT_EQ(parse_duration("1h30m"), 5400 * kSecond);
  EXPECT_EQ(parse_duration("00:01:30"), 90 * kSecond);
  EXPECT_EQ(parse_duration("01:00:00:00"), 86400 * kSecond);
  EXPECT_EQ(parse_duration("2.5"), 2500 * kMillisecond);
}

TEST(Duration, RefusesTheRestAsUsageErrors) {
  for (const char* text : {"", "s", "-1s", "10x", "inf", "nan", "1:2:3:4:5", "1e99", "9999d", "5m3"}) {
    const auto parsed = parse_duration(text);
    ASSERT_FALSE(parsed) << text;
    EXPECT_EQ(parsed.error().kind, ErrorKind::usage);
  }
}

TEST(Duration, WhatIsAcceptedIsInRange) {
  for_seeds(5000, [](Random& random) {
    const int64_t parsed = parse_duration(random.text_from("0123456789.:msh- ", 8)).value_or(0);
    EXPECT_GE(parsed, 0);
    EXPECT_LE(parsed, 366 * 86400 * kSecond);
  });
}

TEST(Size, ReadsDecimalAndBinaryUnits) {
  EXPECT_EQ(parse_size("4096"), 4096U);
  EXPECT_EQ(parse_size(" 12 b "), 12U);
  EXPECT_EQ(parse_size("2k"), 2000U);
  EXPECT_EQ(parse_size("500MB"), 500'000'000U);
  EXPECT_EQ(parse_size("1.5Gi"), uint64_t{3} << 29);
  EXPECT_EQ(parse_size("0.05 TIB"), 54'975'581'389U);
  for (const char* wrong : {"", "MB", "-1", "1..2", "1.2.3", "3 potatoes", "1ib", "1 k b", "nan", "9999999T"})
    EXPECT_EQ(parse_size(wrong), std::nullopt) << wrong;
}

TEST(Encoding, Base64GivesTheVectorsOfRfc4648) {
  EXPECT_EQ(base64(""), "");
  EXPECT_EQ(base64("f"), "Zg==");
  EXPECT_EQ(base64("fo"), "Zm8=");
  EXPECT_EQ(base64("foobar"), "Zm9vYmFy");
}

TEST(Encoding, AJsonStringIsAscii) {
  EXPECT_EQ(json_string("plain"), R"("plain")");
  EXPECT_EQ(json_string("a\"\\\n\x7F\xC2\x9B\xFF\U0001F600"),
            R"("a\"\\\u000a\u007f\u009b\ufffd\ud83d\ude00")");
}

TEST(Text, PrintableSpellsOutWhatSteersATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b\xff é"), "a\\x1b[2J\\x0a\\u009b\\xff é");
  for_seeds(2000, [](Random& random) {
    const std::string text = printable(random.bytes(40));
    EXPECT_EQ(text, valid_utf8(text));
    EXPECT_TRUE(std::ranges::none_of(text, [](unsigned char c) { return c < 0x20 || c == 0x7F; }));
  });
}

TEST(Text, Utf16RoundTrips) {
  EXPECT_EQ(utf8_from_utf16(u"añ€😀"), "añ€😀");
  EXPECT_EQ(utf8_from_utf16(std::u16string{0xDE00, 0xD83D, 0xD83D, 0xDE00, 'a', 0xD83D}),
            "\uFFFD\uFFFD😀a\uFFFD");
  for_seeds(2000, [](Random& random) {
    const std::string text = valid_utf8(random.bytes(40));
    EXPECT_EQ(utf8_from_utf16(utf16_from_utf8(text)), text);
  });
}

TEST(ByteReader, VarintsRoundTripAndShortReadsFail) {
  for_seeds(1000, [](Random& random) {
    const uint64_t value = random.any() >> random.below(64);
    std::string bytes;
    append_uleb128(bytes, value);
    EXPECT_EQ(ByteReader(bytes).uleb128(), value);
    bytes.pop_back();
    ByteReader cut(bytes);
    cut.uleb128();
    EXPECT_FALSE(cut.ok());
  });
  EXPECT_EQ(ByteReader("\x78").sleb128(), -8);
}

TEST(AtomicFile, ReplacesOnCommitAndLeavesNothingOtherwise) {
  std::string folder = ::testing::TempDir() + "atomic-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const std::string path = folder + "/out";
  {
    auto kept = AtomicFile::create(path);
    ASSERT_TRUE(kept && kept->write("old") && kept->commit());
    auto dropped = AtomicFile::create(path);
    ASSERT_TRUE(dropped && dropped->write("new"));
  }
  EXPECT_EQ(read_file(path, 10), "old");
  EXPECT_EQ(list_folder_at(AT_FDCWD, folder)->size(), 1U);
  EXPECT_EQ(AtomicFile::create(folder).error().error_number, EISDIR);
  unlink(path.c_str());
  rmdir(folder.c_str());
}

}  // namespace
}  // namespace hotprobe

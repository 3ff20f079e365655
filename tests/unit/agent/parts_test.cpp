#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "agent/backoff.h"
#include "agent/deaths.h"
#include "agent/scanner.h"
#include "agent/spool.h"
#include "base/file.h"
#include "support/property.h"

namespace hotprobe::agent {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using testing::for_seeds;
using ::testing::IsEmpty;
using testing::Random;

class InFolder : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }
  void write(const std::string& name, const std::string& text) const {
    fs::create_directories((folder / name).parent_path());
    std::ofstream(folder / name) << text;
  }
  const fs::path folder = fs::temp_directory_path() / ("agent-test-" + random_hex(12));
};

TEST(SpoolFile, ComesBackWholeOrNotAtAll) {
  for_seeds(300, [](Random& random) {
    Upload upload{1, random.bytes(30), {}, random.bytes(30)};
    for (uint64_t labels = random.below(4); labels > 0; --labels)
      upload.labels[random.bytes(5)] = random.bytes(5);
    const std::string file = encode_upload(upload);
    EXPECT_EQ(decode_upload(1, file), upload);
    EXPECT_FALSE(decode_upload(1, file.substr(0, random.below(file.size()))));
    if (const auto damaged = decode_upload(1, random.damaged(file))) {
      EXPECT_EQ(decode_upload(1, encode_upload(*damaged)), damaged);
    }
  });
}

TEST_F(InFolder, TheSpoolKeepsTheNewestWithinItsLimitAndCountsTheRest) {
  constexpr uint64_t kLimit = 40 << 10;
  for_seeds(20, [&](Random& random) {
    const fs::path path = folder / random_hex(8) / "server";
    std::vector<Upload> uploads;
    uploads.reserve(30);
    Spool spool = Spool::open(path, kLimit).value();
    for (int64_t time_ns = 1; time_ns <= 30; ++time_ns) {
      uploads.push_back({time_ns, random.bytes(10), {{"pod", random.bytes(10)}}, random.bytes(9000)});
      ASSERT_TRUE(spool.put(uploads.back()));
      uint64_t bytes = 0;
      for (const auto& file : fs::directory_iterator(path)) bytes += file.file_size();
      EXPECT_LE(bytes, kLimit);
      EXPECT_EQ(spool.count() + spool.dropped_for_room(), time_ns);
    }
    Spool next_agents = Spool::open(path, kLimit).value();
    for (size_t i = spool.dropped_for_room(); i < uploads.size(); ++i) {
      EXPECT_EQ(next_agents.next_after(0), uploads[i]);
      next_agents.remove(uploads[i].time_ns);
    }
    EXPECT_TRUE(fs::is_empty(path));
  });
}

TEST_F(InFolder, TheSpoolReadsTheFilesOfAnEarlierVersion) {
  write("7.upload", std::string("\x14\0\0\0\0\0\0\0\1\0\0\0s\1\0\0\0z\1\0\0\0k\1\0\0\0v", 28));
  EXPECT_EQ(Spool::open(folder, 1 << 20).value().next_after(0), (Upload{7, "s", {{"k", "v"}}, "z"}));
}

TEST_F(InFolder, TheSpoolGoesRoundAndPassesOverDamage) {
  write("1.upload", "cut short");
  write("unfinished", "of an agent that was killed");
  write("notes.txt", "somebody's");
  Spool spool = Spool::open(folder, 1 << 20).value();
  ASSERT_TRUE(spool.put({.time_ns = 2}) && spool.put({.time_ns = 3}));
  EXPECT_EQ(spool.next_after(2)->time_ns, 3);
  EXPECT_EQ(spool.next_after(3)->time_ns, 2);
  EXPECT_EQ(spool.dropped_as_damaged(), 1);
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
  EXPECT_FALSE(Spool::open(folder / "notes.txt", 1 << 20));
}

TEST_F(InFolder, AScanAsksAboutAProcessOnlyWhenItMayHaveARuntime) {
  write("10/statm", "500 100 50 7 0 80 0\n");
  write("2/statm", "0 0 0 0 0 0 0\n");
  write("self/statm", "500 100 50 7 0 80 0\n");
  Scanner scanner(folder);
  EXPECT_THAT(scanner.scan().to_examine, ElementsAre(10));
  write("10/statm", "1200 900 50 7 0 80 0\n");
  EXPECT_THAT(scanner.scan().to_examine, IsEmpty());
  write("10/statm", "1900 900 50 7 0 80 0\n");
  EXPECT_THAT(scanner.scan().to_examine, ElementsAre(10)) << "it has grown, in small steps";
  write("10/statm", "1900 900 50 8 0 80 0\n");
  EXPECT_THAT(scanner.scan().to_examine, ElementsAre(10)) << "it runs another program";

  scanner.set_target(10, true);
  write("10/statm", "9000 900 50 8 0 80 0\n");
  EXPECT_THAT(scanner.scan().to_examine, IsEmpty());
  fs::rename(folder / "10", folder / "old");
  write("10/statm", "9000 900 50 8 0 80 0\n");
  EXPECT_THAT(scanner.scan().to_examine, ElementsAre(10)) << "its twin has its pid";
  fs::remove_all(folder / "10");
  EXPECT_THAT(scanner.scan().gone, ElementsAre(10));
}

TEST_F(InFolder, AGlanceReadsOnlyYoungProcesses) {
  write("10/statm", "500 100 50 7 0 80 0\n");
  Scanner scanner(folder);
  const auto glance = [&] { return scanner.scan(Scanner::Depth::glance); };
  EXPECT_THAT(scanner.scan().to_examine, ElementsAre(10));
  write("10/statm", "500 100 50 8 0 80 0\n");
  write("11/statm", "500 100 50 7 0 80 0\n");
  write("12/statm", "500 100 50 7 0 80 0\n");
  EXPECT_THAT(glance().to_examine, IsEmpty());
  fs::remove_all(folder / "12");
  const Scanner::Changes second = glance();
  EXPECT_THAT(second.to_examine, ElementsAre(11));
  EXPECT_THAT(second.gone, IsEmpty()) << "nobody has heard of 12";
  write("11/statm", "500 100 50 8 0 80 0\n");
  EXPECT_THAT(glance().to_examine, ElementsAre(11)) << "it runs another program";

  for (int i = 0; i < 8; ++i) glance();
  write("11/statm", "500 100 50 9 0 80 0\n");
  EXPECT_THAT(glance().to_examine, IsEmpty());
  EXPECT_THAT(scanner.scan().to_examine, ::testing::UnorderedElementsAre(10, 11));
  fs::remove_all(folder / "10");
  EXPECT_THAT(glance().gone, ElementsAre(10));
  EXPECT_EQ(scanner.known(), 1);
}

TEST(Backoff, DoublesUpToItsLimitWithJitter) {
  std::set<int64_t> longest;
  Backoff backoff(kSecond, 8 * kSecond);
  for (const int64_t seconds : {1, 2, 4, 8, 8, 8, 8, 8}) {
    const int64_t wait_ns = backoff.next_ns();
    EXPECT_TRUE(wait_ns >= seconds * kSecond / 2 && wait_ns <= seconds * kSecond);
    if (seconds == 8) longest.insert(wait_ns);
  }
  EXPECT_GT(longest.size(), 1);
  backoff.reset();
  EXPECT_LE(backoff.next_ns(), kSecond);
}

TEST(Deaths, OnlyASeriesOfRestartsPausesAContainer) {
  constexpr int64_t kMinute = 60 * kSecond;
  const auto is_paused_after_three = [](Found found, int64_t apart_ns, int64_t lived_ns,
                                        int64_t later_ns = 0) {
    Deaths deaths;
    for (int64_t i = 1; i <= 3; ++i) {
      found.container_id = std::to_string(i);
      deaths.note(found, i * apart_ns - lived_ns, i * apart_ns);
    }
    Found neighbour = found;
    neighbour.container_name = "other";
    EXPECT_FALSE(deaths.paused_until(neighbour, 3 * apart_ns));
    return deaths.paused_until(found, 3 * apart_ns + later_ns).has_value();
  };
  Found found{.ns_pid = 7, .runtime = "dotnet", .container_name = "app", .pod_uid = "u"};
  EXPECT_TRUE(is_paused_after_three(found, 5 * kMinute, kMinute));
  EXPECT_FALSE(is_paused_after_three(found, 5 * kMinute, kMinute, Deaths::kPauseNs));
  EXPECT_FALSE(is_paused_after_three(found, 40 * kMinute, kMinute));
  EXPECT_FALSE(is_paused_after_three(found, kSecond, kMinute)) << "three copies were stopped together";
  found.is_only_read = true;
  EXPECT_FALSE(is_paused_after_three(found, 5 * kMinute, kMinute));
  found.ns_pid = 1;
  EXPECT_TRUE(is_paused_after_three(found, 5 * kMinute, kMinute));
}

}  // namespace
}  // namespace hotprobe::agent

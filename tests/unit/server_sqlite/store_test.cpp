#include <gmock/gmock.h>

#include <ctime>
#include <filesystem>

#include "base/file.h"
#include "server/sqlite/open.h"
#include "server/sqlite/schema.h"
#include "support/stored_profiles.h"

namespace hotprobe::server::sqlite {
namespace {

using namespace profile;
using namespace hotprobe::testing;
namespace fs = std::filesystem;

constexpr int64_t kMidnightS = 19'700 * kDayS;
constexpr const char* kFixture = HOTPROBE_SOURCE_DIR "/tests/fixtures/store-version-1.sqlite";

class SqliteStore : public ::testing::Test {
 protected:
  void SetUp() override { reopen(); }
  void TearDown() override {
    store_.reset();
    fs::remove_all(folder_);
  }

  void reopen() {
    store_.reset();
    store_ = open(folder_).value();
  }

  void add(const std::vector<Profile>& profiles) {
    std::vector<const Profile*> batch;
    batch.reserve(profiles.size());
    for (const Profile& profile : profiles) batch.push_back(&profile);
    ASSERT_THAT(store_->add(batch).value(), ::testing::Each(true));
    added_.insert(added_.end(), profiles.begin(), profiles.end());
  }

  void add_random(Random& random, size_t count) {
    std::vector<Profile> profiles;
    profiles.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      const Labels labels{{"pod", std::to_string(random.below(2))}, {"version", random.one_in(8) ? "2" : ""}};
      profiles.push_back(prepared(moved_to(random_recording(random), random_time(random)), labels));
    }
    add(profiles);
  }

  // Dense enough near midnight to fill every level.
  static int64_t random_time(Random& random) {
    constexpr std::array<int64_t, 4> kSpansS{120, 1800, 30'000, 3 * kDayS};
    const int64_t span_s = kSpansS[random.below(kSpansS.size())];
    return kMidnightS - span_s / 4 + static_cast<int64_t>(random.below(span_s));
  }

  void settle(const Retention& retention = {}) {
    for (const int64_t ahead_s : {60, 3 * 86'400}) {
      while (store_->maintain(time(nullptr) + ahead_s, retention).value()) continue;
    }
  }

  void check(const Selector& selector) {
    Weights expected;
    Sums sums;
    for (const Profile& profile : added_) {
      if (profile.time_s < selector.from_s || profile.time_s >= selector.to_s ||
          !selector.matches(profile.labels))
        continue;
      add_weights(expected, profile.recording);
      sums += profile.sums;
    }
    EXPECT_EQ(weights_of(store_->totals(selector, std::nullopt, {}, std::nullopt).value()), expected);
    Weights by_event = weights_of(store_->totals(selector, Event::wall, {}, std::nullopt).value());
    add_weights(by_event, store_->totals(selector, Event::cpu, {}, std::nullopt).value());
    EXPECT_EQ(by_event, expected);
    Sums charted;
    const std::vector<Point> points = store_->chart(selector, 7200, {}).value();
    for (const Point& point : points) charted += point.sums;
    EXPECT_EQ(charted, sums);
  }

  void check_random(Random& random) {
    check({"shop", {}, 0, kEndOfTimeS});
    check({"shop", {{"pod", "0"}}, 0, kEndOfTimeS});
    for (int i = 0; i < 4; ++i) {
      const auto [from_s, to_s] = std::minmax({random_time(random), random_time(random)});
      check({"shop", i % 2 == 0 ? Labels{} : Labels{{"pod", "1"}, {"version", ""}}, from_s, to_s + 1});
    }
  }

  int64_t count(const char* sql) {
    return Database::open(path(), Database::Mode::read)->number(sql).value().value();
  }
  std::string path() const { return folder_ / kDatabaseName; }

  fs::path folder_ = fs::temp_directory_path() / ("hotprobe-store-" + random_hex(12));
  std::unique_ptr<Store> store_;
  std::vector<Profile> added_;
};

TEST_F(SqliteStore, AnswersExactlyBeforeAndAfterRollupsLateUploadsAndRetention) {
  Random random(1);
  add_random(random, 300);
  check_random(random);
  settle();
  EXPECT_EQ(count("SELECT count(*) FROM rollups WHERE sums IS NULL"), 0);
  EXPECT_GE(count("SELECT count(DISTINCT level) FROM rollups WHERE totals IS NOT NULL AND series = 0"), 3);
  EXPECT_GT(count("SELECT count(*) FROM rollups WHERE totals IS NOT NULL AND series != 0"), 0);
  check_random(random);

  reopen();
  add_random(random, 30);
  check_random(random);

  constexpr int64_t kKeepFromS = kMidnightS + 45;
  settle({.keep_from_s = kKeepFromS});
  std::erase_if(added_, [](const Profile& profile) { return profile.time_s < kKeepFromS; });
  check_random(random);
}

TEST_F(SqliteStore, RetentionLeavesNothingBehindAndShrinksTheFile) {
  Random random(2);
  std::vector<Profile> profiles;
  profiles.reserve(140);
  for (int64_t i = 0; i < 140; ++i) {
    Script script((kMidnightS + i) * kSecond);
    script.cpu(script.thread("main"),
               fmt::format("A.Main;A.f{}", random.text_from("abcdefghijklmnopqrstuvwxyz", 80'000)), 1);
    profiles.push_back(prepared(script.recording));
  }
  add(profiles);
  EXPECT_LT(count("SELECT count(*) FROM segments"), 20);
  reopen();
  check({"shop", {}, 0, kEndOfTimeS});
  const uint64_t before = fs::file_size(path());

  settle({.keep_from_s = kMidnightS + kDayS});
  EXPECT_EQ(count("SELECT (SELECT count(*) FROM parts) + (SELECT count(*) FROM segments) + (SELECT count(*) "
                  "FROM series) + "
                  "(SELECT count(*) FROM process_lists) + (SELECT count(*) FROM profiles) + (SELECT count(*) "
                  "FROM rollups)"),
            0);
  store_.reset();
  EXPECT_LT(fs::file_size(path()), before / 2);
}

TEST_F(SqliteStore, AFailedBatchLeavesNoTraceInTheDictionaries) {
  Random random(3);
  Database other = Database::open(path(), Database::Mode::write).value();
  ASSERT_TRUE(other.script(
      "CREATE TRIGGER full BEFORE INSERT ON profiles WHEN NEW.time % 2 BEGIN SELECT raise(FAIL, 'no'); END"));
  Script small(kMidnightS * kSecond);
  small.cpu(small.thread("main"), "B.Main", 1);
  add({prepared(small.recording)});
  const Profile profile = prepared(moved_to(random_recording(random), kMidnightS + 1));
  EXPECT_FALSE(store_->add(std::array{&profile}));
  EXPECT_FALSE(store_->status());

  ASSERT_TRUE(other.script("DROP TRIGGER full"));
  settle();
  EXPECT_TRUE(store_->status());
  add({profile});
  check({"shop", {}, 0, kEndOfTimeS});
}

TEST_F(SqliteStore, QueriesStopAtTheirLimits) {
  Random random(4);
  add_random(random, 20);
  const Selector all{"shop", {}, 0, kEndOfTimeS};
  EXPECT_EQ(store_->totals(all, std::nullopt, {.max_stacks = 5}, std::nullopt).error().error_number, E2BIG);
  EXPECT_EQ(store_->series(all, {.max_series = 1}).error().error_number, E2BIG);
  EXPECT_EQ(store_->chart(all, 60, {.deadline = Deadline::after(0)}).error().error_number, E2BIG);
}

// What the fixture holds. It was written once, by the first release, and must never be written again.
std::vector<Profile> fixture_profiles() {
  std::vector<Profile> profiles;
  profiles.reserve(20);
  for (int i = 0; i < 20; ++i) {
    Script script((kMidnightS + i) * kSecond);
    script.cpu(script.thread("main"), fmt::format("A.Main;A.Work:{}", i % 3), 2);
    script.wall(script.thread("pool"), "A.Pool;A.Wait", 5);
    profiles.push_back(prepared(script.recording, {{"pod", std::to_string(i % 2)}}));
  }
  return profiles;
}

TEST_F(SqliteStore, ReadsAndExtendsADatabaseOfVersion1) {
  store_.reset();
  fs::copy_file(kFixture, path(), fs::copy_options::overwrite_existing);
  reopen();
  added_ = fixture_profiles();
  EXPECT_GT(count("SELECT count(*) FROM rollups WHERE totals IS NOT NULL"), 0);
  check({"shop", {}, 0, kEndOfTimeS});
  std::vector<Recording> timelines;
  ASSERT_TRUE(store_->timelines({"shop", {{"pod", "1"}}, kMidnightS, kMidnightS + 2}, {},
                                [&](const Digest&, Recording&& recording) -> Result<> {
                                  timelines.push_back(std::move(recording));
                                  return {};
                                }));
  EXPECT_EQ(timelines, std::vector{added_[1].recording});
  Random random(5);
  add_random(random, 10);
  check_random(random);
}

TEST_F(SqliteStore, KnowsWhatVersion1HasStoredAndDropsItForSize) {
  store_.reset();
  fs::copy_file(kFixture, path(), fs::copy_options::overwrite_existing);
  reopen();
  Profile again = fixture_profiles().front();
  ASSERT_TRUE(Database::open(path(), Database::Mode::read)
                  ->each("SELECT digest FROM profiles", {}, [&](const Row& row) {
                    std::ranges::copy(row.bytes(0), again.former_id.begin());
                    return Result<>();
                  }));
  EXPECT_THAT(store_->add(std::array<const Profile*, 1>{&again}).value(), ::testing::ElementsAre(false));

  DropLog log;
  settle({.max_bytes = 1, .log = &log});
  EXPECT_THAT(log.totals(), ::testing::ElementsAre(20, 0, 0, 0));
}

TEST_F(SqliteStore, KeepsCountOfWhatEachPartTakes) {
  Random random(6);
  add_random(random, 200);
  settle();
  add_random(random, 10);
  settle({.keep_from_s = kMidnightS + 45});
  const int64_t counted = count("SELECT sum(bytes) FROM parts");
  Database database = Database::open(path(), Database::Mode::write).value();
  for (int64_t part = count("SELECT max(id) FROM parts"); part > 0; --part)
    ASSERT_TRUE(measure_part(database, part));
  EXPECT_GT(counted, 0);
  EXPECT_EQ(counted, count("SELECT sum(bytes) FROM parts"));
}

TEST_F(SqliteStore, MigratesAllOrNothingAndNeverBackwards) {
  store_.reset();
  fs::copy_file(kFixture, path(), fs::copy_options::overwrite_existing);
  Database database = Database::open(path(), Database::Mode::write).value();
  std::vector<const char*> steps(migrations().begin(), migrations().end());
  steps.insert(steps.end(), {"ALTER TABLE series ADD COLUMN note", "this is no SQL"});
  EXPECT_FALSE(migrate(database, steps));
  EXPECT_EQ(count("PRAGMA user_version"), 1);

  steps.pop_back();
  for (int twice = 0; twice < 2; ++twice) EXPECT_TRUE(migrate(database, steps));
  EXPECT_EQ(count("SELECT count(*) FROM series WHERE note IS NULL"), 2);
  EXPECT_THAT(open(folder_).error().message, ::testing::HasSubstr("schema version"));
}

}  // namespace
}  // namespace hotprobe::server::sqlite

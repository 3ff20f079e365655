// What needs no database. tests/e2e/test_clickhouse.py has the rest.
#include <gmock/gmock.h>

#include "server/clickhouse/batch.h"
#include "server/clickhouse/dictionary.h"
#include "server/clickhouse/ids.h"
#include "server/clickhouse/retention.h"
#include "server/clickhouse/row_binary.h"
#include "support/recordings.h"

namespace hotprobe::server::clickhouse {
namespace {

using hotprobe::testing::for_seeds;
using hotprobe::testing::Random;
using hotprobe::testing::Script;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Address, HasDefaults) {
  const Address address = parse_address(" ClickHouse://db.example\r\n").value();
  EXPECT_EQ(address.nodes.at(0).text(), "http://db.example:8123");
  EXPECT_EQ(address.database, "hotprobe");
  EXPECT_EQ(parse_address("clickhouses://db.example/").value().nodes.at(0).text(), "https://db.example:8443");
}

TEST(Address, NamesNodesAnAccountAndOptions) {
  const Address address =
      parse_address("clickhouse://me:p%2F@ss@a:1,[::1]/fleet_1?cluster=eu-1&quorum=2&batch=2s").value();
  ASSERT_EQ(address.nodes.size(), 2U);
  EXPECT_EQ(address.nodes[1].address, (HostPort{"::1", 8123}));
  EXPECT_EQ(address.nodes[1].user, "me");
  EXPECT_EQ(address.nodes[1].password, "p/@ss");
  EXPECT_EQ(address.database, "fleet_1");
  EXPECT_EQ(address.cluster, "eu-1");
  EXPECT_EQ(address.quorum, 2U);
  EXPECT_EQ(address.batch_wait_ns, 2 * kSecond);
}

TEST(Address, AnErrorNamesTheCauseButNotThePassword) {
  const std::map<std::string, std::string> causes{
      {"a/x`y", "database"}, {"a?cluster=x'", "cluster"}, {"a,b", "?cluster="},
      {"a:0", "HOST:PORT"},  {"a?quorum=0", "quorum"},    {"a?password=secret", "options are"},
      {"", "HOST:PORT"},     {"a?batch=1h", "10s"},
  };
  for (const auto& [rest, cause] : causes) {
    const Error error = parse_address("clickhouse://me:secret@" + rest).error();
    EXPECT_THAT(error.message, AllOf(HasSubstr(cause), Not(HasSubstr("secret")))) << rest;
    EXPECT_EQ(error.kind, ErrorKind::usage);
  }
}

TEST(Address, NamesThatPassAreSafeInSql) {
  for_seeds(2000, [](Random& random) {
    const auto address = parse_address(fmt::format(
        "clickhouse://a/{}?cluster={}", random.text_from("ab_`'\\ ", 3), random.text_from("ab-'\\%27", 3)));
    if (!address) return;
    EXPECT_EQ((address->database + address->cluster).find_first_of("`'\\ "), std::string::npos);
  });
}

TEST(Answer, OldAndNewErrorsAreUnderstood) {
  EXPECT_EQ(error_of_answer(500, "Code: 159, e.displayText() = DB::Exception: Timeout").error_number, E2BIG);
  EXPECT_EQ(error_of_answer(500, "Code: 241. DB::Exception: Memory limit").error_number, E2BIG);
  EXPECT_EQ(error_of_answer(404, "Code: 60. DB::Exception: Unknown table").error_number, 0);
  EXPECT_EQ(error_of_answer(502, "\x1b[2JBad gateway\nmore").message, "HTTP 502: \\x1b[2JBad gateway");
}

TEST(Ids, NeverChange) {
  EXPECT_EQ(id_of("abc"), 0xEACF018FBF1678BA);  // the start of SHA-256's best known value
  EXPECT_EQ(combine_ids(1, 2), 0xFBE340956C0737D9U);
}

// As the database would answer: without the day and the service.
Dictionary dictionary_of(const Batch& batch) {
  std::string stacks;
  std::string texts;
  EXPECT_TRUE((read_rows<uint32_t, uint64_t, uint64_t, uint64_t, std::vector<uint64_t>>(
      batch.stacks, [&](uint32_t, uint64_t, const auto&... rest) { append_row(stacks, rest...); })));
  EXPECT_TRUE((read_rows<uint32_t, uint64_t, uint64_t, std::string_view>(
      batch.texts, [&](uint32_t, uint64_t, const auto&... rest) { append_row(texts, rest...); })));
  Dictionary dictionary;
  EXPECT_TRUE(dictionary.read_stacks(stacks));
  EXPECT_TRUE(dictionary.read_texts(texts));
  return dictionary;
}

std::string text_of(const profile::Recording& recording, profile::StackId stack) {
  std::string text;
  for (const profile::FrameId frame : recording.frames_of(stack))
    text += (text.empty() ? "" : ";") + recording.frames[frame].name();
  return text;
}

TEST(Dictionary, StacksOfAnyDepthComeBack) {
  for (const uint32_t depth : {1U, kSegmentFrames, kSegmentFrames + 1, 3 * kSegmentFrames, 1000U}) {
    std::string text = "A.Main";
    for (uint32_t level = 1; level < depth; ++level) text += fmt::format(";A.f{}", level % 7);
    Script script;
    script.cpu(script.thread("web"), text, 1);
    Batch batch;
    ASSERT_TRUE(add_to_batch(batch, {.recording = script.recording}, 0, {}));

    const Dictionary dictionary = dictionary_of(batch);
    EXPECT_EQ(dictionary.stacks.size(), (depth + kSegmentFrames - 1) / kSegmentFrames);
    EXPECT_THAT(dictionary.missing_stacks({}), ElementsAre());
    EXPECT_THAT(dictionary.missing_texts({}), ElementsAre());
    profile::Recording recording;
    StackCopier copier(dictionary, recording);
    profile::StackId deepest = 0;
    for (const auto& [id, segment] : dictionary.stacks) deepest = std::max(deepest, copier.copy(id));
    EXPECT_EQ(text_of(recording, deepest), text);
  }
}

TEST(Dictionary, WhatIsStoredIsWrittenAgainOnlyForAnotherDay) {
  for_seeds(20, [](Random& random) {
    const Profile profile{.recording = hotprobe::testing::random_recording(random)};
    Batch first;
    Batch same_day;
    Batch next_day;
    ASSERT_TRUE(add_to_batch(first, profile, 0, {}));
    EntryKeys stored;
    for (const auto& [key, day] : first.day_of_entry) stored.insert(key);
    ASSERT_TRUE(add_to_batch(same_day, profile, kDaySeconds - 1, stored));
    ASSERT_TRUE(add_to_batch(next_day, profile, kDaySeconds, stored));
    EXPECT_EQ(same_day.stacks + same_day.texts, "");
    EXPECT_EQ(next_day.stacks.size(), first.stacks.size());
    EXPECT_EQ(next_day.texts.size(), first.texts.size());
  });
}

TEST(Dictionary, WhatIsMissingIsNamedSo) {
  const Dictionary dictionary{.stacks = {{1, {.caller = 9, .frames = {5}}}}};
  EXPECT_THAT(dictionary.missing_stacks({}), ElementsAre(9));
  profile::Recording recording;
  const profile::StackId stack = StackCopier(dictionary, recording).copy(1);
  EXPECT_EQ(text_of(recording, stack), fmt::format("{0};{0}", kMissingName));
}

constexpr int64_t kNowS = 10 * kDaySeconds + 1;

TEST(Retention, SizeTakesTheOldestDaysButNeverTheLastTwo) {
  const BytesByService services{{1, {{5, 100}, {7, 100}, {9, 100}, {10, 100}}}};
  EXPECT_EQ(days_to_drop(services, kNowS, 400), ServicesByDay());
  EXPECT_EQ(days_to_drop(services, kNowS, 399), (ServicesByDay{{5, {1}}}));
  EXPECT_EQ(days_to_drop(services, kNowS, 1), (ServicesByDay{{5, {1}}, {7, {1}}}));
}

TEST(Retention, AFloodCostsOnlyItsOwnService) {
  const BytesByService services{
      {1, {{2, 10}, {7, 10}}}, {2, {{2, 200}, {7, 200}}}, {3, {{7, 50}, {10, 9000}}}};
  EXPECT_EQ(days_to_drop(services, kNowS, 1000), (ServicesByDay{{7, {3}}}));
  EXPECT_EQ(days_to_drop(services, kNowS, 500), (ServicesByDay{{2, {2}}, {7, {3}}}));
}

}  // namespace
}  // namespace hotprobe::server::clickhouse

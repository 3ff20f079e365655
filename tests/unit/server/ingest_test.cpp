#include "server/ingest.h"

#include <gmock/gmock.h>

#include <future>

#include "profile/file_format.h"
#include "support/recordings.h"

namespace hotprobe::server {
namespace {

using ::testing::ElementsAre;
using testing::Script;

constexpr auto kWaitLimit = std::chrono::seconds(30);

// It asks for a wait that no test sits out.
class PatientStore final : public Store {
 public:
  int64_t batch_wait_ns() const override { return 2 * std::chrono::nanoseconds(kWaitLimit).count(); }
  Result<std::vector<bool>> add(std::span<const Profile* const> batch) override {
    batches.push_back(batch.size());
    return std::vector(batch.size(), true);
  }

  Result<> each_series(const Selector&, const QueryLimits&, const SeriesHandler&) override { return {}; }
  Result<std::vector<Point>> chart(const Selector&, int64_t, const QueryLimits&) override { return {}; }
  Result<profile::Recording> totals(const Selector&, std::optional<profile::Event>, const QueryLimits&,
                                    std::optional<int64_t>) override {
    return {};
  }
  Result<Places> find_trace(const Selector&, uint32_t, const QueryLimits&) override { return {}; }
  Result<uint64_t> remove(const Selector&) override { return 0; }
  Result<> end_session(uint64_t, int64_t) override { return {}; }
  Result<std::set<uint64_t>> ended_sessions(int64_t) override { return {}; }
  Result<> timelines(const Selector&, const QueryLimits&, const TimelineHandler&) override { return {}; }
  Result<bool> maintain(int64_t, const Retention&) override { return false; }
  Result<Status> status() override { return {}; }

  std::vector<size_t> batches;
};

class Batching : public ::testing::Test {
 protected:
  void start_upload(int64_t age_s) {
    Script script;
    script.cpu(script.thread("main"), "A.Main", 1);
    uploads_.push_back(
        std::async(std::launch::async,
                   [this, age_s, file = encode_file(script.recording).value(), number = uploads_.size()] {
                     const int64_t now_s = Script::kStartNs / kSecond + age_s;
                     return ingest_.accept({fmt::format("shop-{}", number), {}, file, now_s}).has_value();
                   }));
  }

  void expect_all_stored() {
    for (std::future<bool>& upload : uploads_) {
      ASSERT_EQ(upload.wait_for(kWaitLimit), std::future_status::ready);
      EXPECT_TRUE(upload.get());
    }
  }

  PatientStore store_;
  DropLog drops_;
  Ingest ingest_{store_, {}, drops_};
  std::vector<std::future<bool>> uploads_;
};

TEST_F(Batching, AFullBatchWaitsNoLonger) {
  for (int i = 0; i < 32; ++i) start_upload(0);
  expect_all_stored();
  EXPECT_THAT(store_.batches, ElementsAre(32));
}

TEST_F(Batching, ASenderThatIsBehindDoesNotWait) {
  start_upload(10);
  expect_all_stored();
  EXPECT_THAT(store_.batches, ElementsAre(1));
}

TEST(Quota, AServiceAtItsLimitTakesNothingFromAnotherAndKeepsWhatItUses) {
  Quota quota({.each = 2, .all = 5, .memory_s = 100});
  const auto admit = [&](const char* service, const std::vector<uint64_t>& keys, int64_t now_s) {
    return quota.admit(service, keys, now_s);
  };
  EXPECT_FALSE(admit("noisy", {1, 2, 3}, 0));
  EXPECT_TRUE(admit("noisy", {1, 2}, 0));
  EXPECT_FALSE(admit("noisy", {3}, 0));
  EXPECT_TRUE(admit("quiet", {3, 4}, 0));
  EXPECT_FALSE(admit("third", {1, 2}, 0));
  EXPECT_TRUE(admit("noisy", {1}, 90));
  EXPECT_TRUE(admit("noisy", {3}, 160));
  EXPECT_FALSE(admit("noisy", {2}, 160));
  EXPECT_EQ(quota.size(), 2);
}

TEST(QueryMemory, TellsAQueryThatIsTooLargeFromOneThatMustWait) {
  MemoryPool pool{100};
  QueryMemory second(pool);
  {
    QueryMemory first(pool);
    EXPECT_TRUE(first.spend(60));
    EXPECT_EQ(first.spend(41).error().error_number, E2BIG);
    EXPECT_EQ(second.spend(41).error().error_number, ENOBUFS);
    EXPECT_TRUE(second.spend(40));
  }
  EXPECT_TRUE(second.spend(60));
}

TEST(QueryMemory, TheTimeToWriteWhatIsHeldIsKeptFree) {
  MemoryPool pool{uint64_t{1} << 50};
  QueryMemory memory(pool);
  const QueryLimits limits{.deadline = Deadline::after(3600 * kSecond), .memory = &memory};
  EXPECT_TRUE(limits.spend(uint64_t{1} << 40));
  EXPECT_THAT(limits.check_time().error().message, ::testing::HasSubstr("--query-timeout"));
}

TEST(DropLog, SpacesItsLinesButLeavesNothingOut) {
  DropLog log;
  log.add(Drop::age, "a\n", 2);
  EXPECT_THAT(log.take_lines(false), ElementsAre(::testing::Not(::testing::HasSubstr("\n"))));
  log.add(Drop::age, "a", 1);
  log.add(Drop::age, "b", 3);
  EXPECT_THAT(log.take_lines(false), ElementsAre());
  EXPECT_THAT(log.take_lines(true), ElementsAre("dropped 4 profiles for --retention: 3 of 'b', 1 of 'a'"));
  EXPECT_THAT(log.totals(), ElementsAre(0, 6, 0, 0));
}

}  // namespace
}  // namespace hotprobe::server

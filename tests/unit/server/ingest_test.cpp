#include "server/ingest.h"

#include <gmock/gmock.h>

#include <future>

#include "profile/file_format.h"
#include "support/recordings.h"

namespace hotprobe::server {
namespace {

using ::testing::ElementsAre;
using testing::Script;

constexpr auto kPatience = std::chrono::seconds(30);

// It asks for a wait that no test sits out.
class PatientStore final : public Store {
 public:
  int64_t batch_wait_ns() const override { return 2 * std::chrono::nanoseconds(kPatience).count(); }
  Result<std::vector<bool>> add(std::span<const Profile* const> batch) override {
    batches.push_back(batch.size());
    return std::vector(batch.size(), true);
  }

  Result<std::vector<Series>> series(const Selector&, const QueryLimits&) override { return {}; }
  Result<std::vector<Point>> chart(const Selector&, int64_t, const QueryLimits&) override { return {}; }
  Result<profile::Recording> totals(const Selector&, std::optional<profile::Event>,
                                    const QueryLimits&) override {
    return {};
  }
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
      ASSERT_EQ(upload.wait_for(kPatience), std::future_status::ready);
      EXPECT_TRUE(upload.get());
    }
  }

  PatientStore store_;
  Ingest ingest_{store_, {}};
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

}  // namespace
}  // namespace hotprobe::server

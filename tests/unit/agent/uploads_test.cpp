#include <gtest/gtest.h>

#include <thread>

#include "server/client/client.h"
#include "server/client/upload_queue.h"

namespace hotprobe::server {
namespace {

TEST(UploadOutcome, FollowsTheStatus) {
  using enum UploadOutcome::Kind;
  for (const auto& [status, kind] : {std::pair{204, stored},
                                     {302, denied},
                                     {401, denied},
                                     {404, denied},
                                     {400, refused},
                                     {413, refused},
                                     {408, later},
                                     {429, later},
                                     {500, later}})
    EXPECT_EQ(classify_upload({.status = status}).kind, kind) << status;
  EXPECT_EQ(classify_upload({503, {{"Retry-After", "7"}}}).retry_after_ns, 7 * kSecond);
}

TEST(UploadQueue, IsBoundedAndGivesWhatItHoldsAfterClosing) {
  UploadQueue<int> queue(10);
  EXPECT_TRUE(queue.push(1, 11));
  EXPECT_FALSE(queue.push(2, 1));
  EXPECT_EQ(queue.pop(0), 1);
  EXPECT_TRUE(queue.push(3, 6) && queue.push(4, 4));
  const std::jthread closer([&] { queue.close(); });
  for (const std::optional<int> next : {std::optional(3), std::optional(4), std::optional<int>()})
    EXPECT_EQ(queue.pop(3600 * kSecond), next);
}

}  // namespace
}  // namespace hotprobe::server

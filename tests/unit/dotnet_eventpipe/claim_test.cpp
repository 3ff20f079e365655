#include "dotnet/eventpipe/claim.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <list>

#include "dotnet/eventpipe/buffer.h"
#include "support/property.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

// In a folder that is removed at once, and so is nobody else's.
ipc::MemoryRoom room_of(uint64_t headroom_mb) {
  std::string path = ::testing::TempDir() + "claims-XXXXXX";
  EXPECT_NE(mkdtemp(path.data()), nullptr);
  auto folder = std::make_shared<Fd>(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  rmdir(path.c_str());
  return {.headroom_bytes = headroom_mb << 20, .limit_bytes = 4096ULL << 20, .meeting_place = folder};
}

TEST(Claim, SeesTheSumOfTheOthersAsTheyComeChangeAndGo) {
  testing::for_seeds(20, [](testing::Random& random) {
    const ipc::MemoryRoom room = room_of(1000);
    std::list<std::pair<Claim, uint32_t>> claims;
    for (int step = 0; step < 50; ++step) {
      if (claims.empty() || random.one_in(2)) claims.emplace_front(Claim(room), 0);
      auto& [claim, buffer_mb] = claims.front();
      buffer_mb = 1 + random.below(4096);
      claim.hold_mb(buffer_mb);
      if (claims.size() > 1 && random.one_in(4)) claims.pop_back();
      uint64_t sum = 0;
      for (const auto& held : claims) sum += held.second;
      EXPECT_EQ(claim.others_mb(), sum - buffer_mb);
    }
  });
}

TEST(Claim, GivesTheTurnToOneAtATime) {
  const ipc::MemoryRoom room = room_of(1000);
  Claim first(room);
  Claim second(room);
  EXPECT_TRUE(first.try_turn());
  EXPECT_FALSE(second.try_turn());
  EXPECT_EQ(second.others_mb(), 0U);
  first = Claim();
  EXPECT_TRUE(second.try_turn());
}

TEST(Claim, CutsBuffersThatWereChosenAtTheSameMoment) {
  const ipc::MemoryRoom room = room_of(208);
  std::list<Claim> claims;
  std::vector<uint32_t> sizes(4);
  for (uint32_t& size : sizes) size = claim_buffer_mb(claims.emplace_back(room), room, 100, /*force=*/false);
  EXPECT_EQ(sizes, (std::vector<uint32_t>{100, 16, 9, 1}));
  EXPECT_EQ(claim_buffer_mb(claims.emplace_back(room), room, 100, /*force=*/true), 100U);
}

}  // namespace
}  // namespace hotprobe::dotnet::eventpipe

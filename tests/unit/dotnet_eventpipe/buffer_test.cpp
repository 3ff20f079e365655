#include "dotnet/eventpipe/buffer.h"

#include <gmock/gmock.h>

namespace hotprobe::dotnet::eventpipe {
namespace {

using ::testing::HasSubstr;

struct Limited : ipc::Endpoint {
  explicit Limited(uint64_t mb) : headroom_mb(mb) {}
  Result<Fd> connect(Deadline /*deadline*/) override { return fail("not reachable"); }
  std::string name() const override { return "process 7"; }
  std::optional<ipc::MemoryRoom> memory() const override { return {{headroom_mb << 20, 4096ULL << 20}}; }
  uint64_t headroom_mb;
};

TEST(Buffer, TakesHalfOfWhatIsLeftAndRefusesWithTheFigures) {
  EXPECT_EQ(choose_buffer_mb(Limited(2000), {}), 256U);
  EXPECT_EQ(choose_buffer_mb(Limited(108), {}), 50U);
  EXPECT_EQ(choose_buffer_mb(Limited(16), {}), 4U);
  EXPECT_EQ(choose_buffer_mb(Limited(0), {.force = true}), 256U);
  const Error refusal = choose_buffer_mb(Limited(15), {}).error();
  EXPECT_THAT(refusal.message, HasSubstr("process 7 has only 15"));
  EXPECT_THAT(refusal.fix, HasSubstr("by 1.0 MiB"));
}

}  // namespace
}  // namespace hotprobe::dotnet::eventpipe

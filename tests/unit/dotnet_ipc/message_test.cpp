#include "dotnet/ipc/message.h"

#include <sys/socket.h>

#include "base/fd.h"
#include "support/property.h"

namespace hotprobe::dotnet::ipc {
namespace {

using namespace std::string_literals;
using testing::for_seeds;
using testing::Random;

constexpr CommandId kOk{0xFF, 0x00};
constexpr CommandId kError{0xFF, 0xFF};

TEST(Message, IsFramedAsTheProtocolSays) {
  std::string payload;
  append_string(payload, "é");
  EXPECT_EQ(encode_request({3, 1}, payload), "DOTNET_IPC_V1\0\x1C\0\x03\x01\0\0\x02\0\0\0\xE9\0\0\0"s);
  EXPECT_FALSE(encode_request({3, 1}, std::string(65516, 'x')));
  EXPECT_EQ(parse_reply(*encode_request(kError, "\x85\x13\x13\x80"))->error, kUnknownCommand);
}

TEST(Message, RepliesRoundTripAndDamageNeverGrowsThem) {
  for_seeds(3000, [](Random& random) {
    const std::string payload = random.bytes(60);
    const std::string message = *encode_request(kOk, payload);
    EXPECT_EQ(parse_reply(message)->payload, payload);
    EXPECT_LE(parse_reply(random.damaged(message)).value_or(Reply{}).payload.size(), payload.size());
  });
}

TEST(Message, ASilentPeerGivesATimeOut) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  EXPECT_EQ(exchange(ours.get(), {4, 0}, "", Deadline::after(kMillisecond)).error().error_number, ETIMEDOUT);
}

}  // namespace
}  // namespace hotprobe::dotnet::ipc

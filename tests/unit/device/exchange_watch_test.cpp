#include "device/exchange_watch.h"

#include <gmock/gmock.h>

#include "base/bytes.h"
#include "dotnet/ipc/process.h"
#include "support/property.h"

namespace hotprobe::device {
namespace {

namespace ipc = dotnet::ipc;
using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;

std::string session_reply(uint64_t session) {
  std::string payload;
  append_raw(payload, session);
  return *ipc::encode_request({0xFF, 0x00}, payload);
}

TEST(Request, IsReadToItsLastByteAndNoFurther) {
  for_seeds(500, [](Random& random) {
    const std::string request = *ipc::encode_request({0x02, 0x03}, random.bytes(300));
    const std::string wire = request + "what follows";
    size_t taken = 0;
    while (const size_t missing = missing_from_request(wire.substr(0, taken)).value())
      taken += 1 + random.below(missing);
    EXPECT_EQ(taken, request.size());
    EXPECT_LE(missing_from_request(random.damaged(request)).value_or(0), size_t{UINT16_MAX});
  });
}

TEST(ExchangeWatch, FindsTheSessionAndWhetherItsTraceEnded) {
  for_seeds(500, [](Random& random) {
    const uint64_t session = random.any();
    const bool whole = random.one_in(2);
    const std::string answer = session_reply(session) + random.bytes(200) + (whole ? "\x06\x01" : "\x06");
    ExchangeWatch watch(*ipc::encode_request({0x02, 0x03}, ""));
    for (size_t at = 0, size = 0; at < answer.size(); at += size) {
      size = random.below(40);
      watch.saw(std::string_view(answer).substr(at, size));
    }
    EXPECT_EQ(watch.session(), session);
    EXPECT_EQ(watch.bytes(), answer.size());
    EXPECT_EQ(watch.flaw().has_value(), !whole);
  });
}

TEST(ExchangeWatch, TheReplyToAStopIsNoSession) {
  ExchangeWatch watch(*ipc::encode_request({0x02, 0x01}, ""));
  EXPECT_THAT(watch.flaw().value(), HasSubstr("without an answer"));
  watch.saw(session_reply(7));
  EXPECT_FALSE(watch.session());
  EXPECT_FALSE(watch.flaw());
}

}  // namespace
}  // namespace hotprobe::device

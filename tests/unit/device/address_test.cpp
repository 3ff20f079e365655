#include "device/address.h"

#include <gmock/gmock.h>

#include "support/property.h"

namespace hotprobe::device {
namespace {

using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;

TEST(Address, ReadsTheFormsThatUsersType) {
  EXPECT_EQ(parse_tcp_address("192.168.1.7:9000"), (TcpAddress{"192.168.1.7", 9000}));
  EXPECT_EQ(parse_tcp_address(" TCP://phone.local:1\r\n"), (TcpAddress{"phone.local", 1}));
  EXPECT_EQ(parse_tcp_address("[::1]:65535"), (TcpAddress{"::1", 65535}));
  EXPECT_EQ(parse_tcp_address("*:0"), (TcpAddress{"*", 0}));
  EXPECT_EQ(parse_websocket_address("ws://[::1]:8088/a/b"), (WebSocketAddress{{"::1", 8088}, "/a/b"}));
  EXPECT_EQ(parse_websocket_address("localhost:8088"), (WebSocketAddress{{"localhost", 8088}, "/"}));
}

TEST(Address, WithoutAHostIsLoopback) {
  EXPECT_EQ(parse_tcp_address("9000"), (TcpAddress{"127.0.0.1", 9000}));
  EXPECT_EQ(parse_tcp_address(":9000"), (TcpAddress{"127.0.0.1", 9000}));
}

TEST(Address, RefusesTheRestAsUsageErrors) {
  for (const char* text :
       {"", "host", "host:", "host:-1", "host:65536", "a b:1", "[]:1", "[host]:1", "/tmp/x:1"}) {
    const auto address = parse_tcp_address(text);
    ASSERT_FALSE(address) << text;
    EXPECT_EQ(address.error().kind, ErrorKind::usage);
  }
  EXPECT_FALSE(parse_tcp_address(std::string(254, 'a') + ":1"));
  EXPECT_THAT(parse_websocket_address("ftp://host:1/").error().message, HasSubstr("is not a URL"));
  EXPECT_THAT(parse_websocket_address("ws://host:1/a b").error().message, HasSubstr("no space"));
}

TEST(Address, WhatIsAcceptedIsWrittenBackAsItself) {
  int accepted = 0;
  for_seeds(5000, [&](Random& random) {
    const std::string text = random.text_from("[]:*.a1%/ ,", 6) + ":" + random.text_from("0169", 5);
    if (const auto address = parse_tcp_address(text)) {
      EXPECT_EQ(parse_tcp_address(address->text()), *address) << text;
      ++accepted;
    }
    if (const auto url = parse_websocket_address("ws://" + text + random.text_from("/a?", 4))) {
      EXPECT_EQ(parse_websocket_address(url->text()), *url) << text;
    }
  });
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace hotprobe::device

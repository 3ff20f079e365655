#include "device/websocket.h"

#include <gmock/gmock.h>

#include "base/encoding.h"
#include "support/property.h"

namespace hotprobe::device {
namespace {

using namespace std::string_literals;
using testing::for_seeds;
using ::testing::HasSubstr;
using testing::Random;

const std::string kRequest =
    "GET /chat HTTP/1.1\r\nHost: server.example.com\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n";

std::string client_frame(uint8_t first_byte, std::string_view payload, uint32_t mask = 0x3D21FA37) {
  const int length_bytes = payload.size() < 126 ? 0 : payload.size() < 65536 ? 2 : 8;
  const size_t length = length_bytes == 0 ? payload.size() : length_bytes == 2 ? 126 : 127;
  std::string frame{static_cast<char>(first_byte), static_cast<char>(0x80 | length)};
  for (int i = length_bytes - 1; i >= 0; --i) frame += static_cast<char>(payload.size() >> (8 * i));
  for (int i = 0; i < 4; ++i) frame += static_cast<char>(mask >> (8 * i));
  for (size_t i = 0; i < payload.size(); ++i)
    frame += static_cast<char>(payload[i] ^ (mask >> (8 * (i % 4))));
  return frame;
}

std::string refusal_of(const std::string& bytes) {
  std::string data;
  std::string replies;
  const Result<> fed = FrameDecoder().feed(bytes, data, replies);
  return fed ? "" : fed.error().message;
}

TEST(Sha1, GivesThePublishedDigests) {
  EXPECT_EQ(sha1_base64(""), "2jmj7l5rSw0yVb/vlWAYkK/YBwk=");
  EXPECT_EQ(sha1_base64("abc"), "qZk+NkcGgWq6PiVxeFDCbJzQ2J0=");
  EXPECT_EQ(sha1_base64("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
            "hJg+RBw70m66rkqh+VEp5eVGcPE=");
}

TEST(Upgrade, AnswersTheExampleOfTheRfc) {
  EXPECT_THAT(accept_upgrade(kRequest, "/chat").value(),
              HasSubstr("\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"));
  EXPECT_FALSE(accept_upgrade(kRequest, "/cha"));
}

TEST(Upgrade, NoByteOfARequestReachesTheResponse) {
  const size_t size = accept_upgrade(kRequest, "/chat")->size();
  for_seeds(2000, [&](Random& random) {
    if (const auto response = accept_upgrade(random.damaged(kRequest), "/chat")) {
      EXPECT_EQ(response->size(), size);
    }
  });
}

TEST(Frames, OursHaveTheShortestLength) {
  EXPECT_EQ(binary_frame("Hello"), "\x82\x05Hello");
  EXPECT_EQ(binary_frame(std::string(256, 'x')).substr(0, 5), "\x82\x7E\x01\x00x"s);
  EXPECT_EQ(binary_frame(std::string(65536, 'x')).substr(0, 11), "\x82\x7F\0\0\0\0\0\x01\0\0x"s);
}

TEST(Frames, MessagesBecomeOneStreamHoweverTheyAreCut) {
  for_seeds(300, [](Random& random) {
    std::string wire;
    std::string expected_data;
    std::string expected_replies;
    bool in_message = false;
    for (uint64_t frames = random.below(10); frames > 0; --frames) {
      const bool ping = random.one_in(4);
      const std::string payload = random.bytes(ping ? 125 : random.one_in(20) ? 140'000 : 300);
      const bool last = ping || random.one_in(2);
      wire += client_frame((last ? 0x80 : 0) | (ping ? 9 : in_message ? 0 : 2), payload, random.any());
      if (ping) expected_replies += std::string{'\x8A', static_cast<char>(payload.size())} + payload;
      if (!ping) expected_data += payload;
      if (!ping) in_message = !last;
    }
    wire += client_frame(0x88, "") + client_frame(0x82, "after the end");

    FrameDecoder decoder;
    std::string data;
    std::string replies;
    for (size_t at = 0, size = 0; at < wire.size(); at += size) {
      size = 1 + random.below(random.one_in(2) ? 4 : 5000);
      ASSERT_TRUE(decoder.feed(std::string_view(wire).substr(at, size), data, replies));
    }
    EXPECT_TRUE(decoder.closed());
    EXPECT_TRUE(data == expected_data);
    EXPECT_EQ(replies, expected_replies);
  });
}

TEST(Frames, EachBreachIsNamed) {
  EXPECT_THAT(refusal_of("\x82\x01x"), HasSubstr("not masked"));
  EXPECT_THAT(refusal_of(client_frame(0x81, "x")), HasSubstr("is text"));
  EXPECT_THAT(refusal_of(client_frame(0xC2, "x")), HasSubstr("extension"));
  EXPECT_THAT(refusal_of(client_frame(0x83, "x")), HasSubstr("unknown opcode"));
  EXPECT_THAT(refusal_of(client_frame(0x80, "x")), HasSubstr("out of order"));
  EXPECT_THAT(refusal_of(client_frame(0x02, "x") + client_frame(0x82, "x")), HasSubstr("out of order"));
  EXPECT_THAT(refusal_of(client_frame(0x89, std::string(126, 'x'))), HasSubstr("too long"));
}

TEST(Frames, AHugeLengthReservesNothing) {
  std::string data;
  std::string replies;
  EXPECT_TRUE(FrameDecoder().feed("\x82\xFF\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF\0\0\0\0xyz"s, data, replies));
  EXPECT_EQ(data, "xyz");
}

}  // namespace
}  // namespace hotprobe::device

#include "dotnet/eventpipe/relay.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "support/property.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

Deadline patience() {
  return Deadline::after(30 * kSecond);
}

// The test plays the runtime.
struct Connection {
  explicit Connection(const RelayOptions& options) : relay(Relay::start(open_pair(), options).value()) {}

  Fd open_pair() {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    runtime.reset(ends[0]);
    return Fd(ends[1]);
  }

  std::string read_to_end() {
    std::string bytes;
    while (!relay->ended() && wait_readable(relay->fd(), patience())) bytes += relay->read();
    return bytes;
  }

  bool runtime_sees_close() const {
    return receive_exactly(runtime.get(), 1, patience()).error().error_number == ECONNRESET;
  }

  Fd runtime;
  std::optional<Relay> relay;
};

TEST(Relay, TakesEverythingWhileNobodyReadsAndKeepsItsOrder) {
  Connection connection({.limits = {.lease_ns = 60 * kSecond}});
  testing::Random random(1);
  std::string sent;
  while (sent.size() < (4 << 20)) {
    const std::string piece = random.bytes(random.one_in(2) ? 20 : 200'000);
    ASSERT_TRUE(send_all(connection.runtime.get(), piece, patience()));
    sent += piece;
  }
  connection.runtime.reset();
  EXPECT_TRUE(connection.read_to_end() == sent);
  EXPECT_FALSE(connection.relay->gave_up());
}

TEST(Relay, ClosesTheStreamRatherThanBlockItsWriter) {
  Connection connection({.limits = {.lease_ns = 60 * kSecond, .buffer_bytes = 1 << 20}});
  const Result<> sent = send_all(connection.runtime.get(), std::string(16 << 20, 'x'), patience());
  ASSERT_FALSE(sent);
  EXPECT_NE(sent.error().error_number, ETIMEDOUT);
  EXPECT_LT(connection.read_to_end().size(), 2U << 20);
  EXPECT_TRUE(connection.relay->gave_up());
}

TEST(Relay, ClosesTheStreamWhenItsOwnerGoes) {
  Connection connection({.limits = {.lease_ns = 60 * kSecond}});
  connection.relay.reset();
  EXPECT_TRUE(connection.runtime_sees_close());
}

TEST(Relay, AsksTheRuntimeToStopWhenTheLeaseEnds) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Fd control(ends[0]);
  Connection connection({.lifeline = {Fd(ends[1]), [](const Fd& kept) { return Fd(dup(kept.get())); }},
                         .stop_request = "stop",
                         .limits = {.lease_ns = 50 * kMillisecond}});

  EXPECT_EQ(receive_exactly(control.get(), 4, patience()).value(), "stop");
  EXPECT_TRUE(send_all(connection.runtime.get(), "last events", patience()));
  connection.runtime.reset();
  EXPECT_EQ(connection.read_to_end(), "last events");
  EXPECT_TRUE(connection.relay->gave_up());
}

}  // namespace
}  // namespace hotprobe::dotnet::eventpipe

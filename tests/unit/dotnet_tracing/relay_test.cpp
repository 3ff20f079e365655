#include "dotnet/tracing/relay.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/file.h"
#include "support/property.h"
#include "target/unix_socket.h"

namespace hotprobe::dotnet::tracing {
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
  Connection connection({.lease_ns = 60 * kSecond});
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
  Connection connection({.lease_ns = 60 * kSecond, .buffer_bytes = 1 << 20});
  const Result<> sent = send_all(connection.runtime.get(), std::string(16 << 20, 'x'), patience());
  ASSERT_FALSE(sent);
  EXPECT_NE(sent.error().error_number, ETIMEDOUT);
  EXPECT_LT(connection.read_to_end().size(), 2U << 20);
  EXPECT_TRUE(connection.relay->gave_up());
}

TEST(Relay, ClosesTheStreamWhenItsOwnerGoes) {
  Connection connection({.lease_ns = 60 * kSecond});
  connection.relay.reset();
  EXPECT_TRUE(connection.runtime_sees_close());
}

TEST(Relay, AsksTheRuntimeToStopWhenTheLeaseEnds) {
  const std::string path = "/tmp/relay-test-" + random_hex(16);
  const Fd listener(socket(AF_UNIX, SOCK_STREAM, 0));
  const sockaddr_un address = target::socket_address(path);
  ASSERT_EQ(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  listen(listener.get(), 1);
  Connection connection({.port = Fd(open(path.c_str(), O_PATH)),
                         .server_pid = getpid(),
                         .stop_request = "stop",
                         .lease_ns = 50 * kMillisecond});
  unlink(path.c_str());

  ASSERT_TRUE(wait_readable(listener.get(), patience()));
  const Fd control(accept(listener.get(), nullptr, nullptr));
  EXPECT_EQ(receive_exactly(control.get(), 4, patience()).value(), "stop");
  EXPECT_TRUE(send_all(connection.runtime.get(), "last events", patience()));
  connection.runtime.reset();
  EXPECT_EQ(connection.read_to_end(), "last events");
  EXPECT_TRUE(connection.relay->gave_up());
}

}  // namespace
}  // namespace hotprobe::dotnet::tracing

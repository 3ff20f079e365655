#include "dotnet/eventpipe/relay.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>

#include "support/property.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

Deadline wait_limit() {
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
    while (!relay->ended() && wait_readable(relay->fd(), wait_limit())) bytes += relay->read();
    return bytes;
  }

  bool runtime_sees_close() const {
    return receive_exactly(runtime.get(), 1, wait_limit()).error().error_number == ECONNRESET;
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
    ASSERT_TRUE(send_all(connection.runtime.get(), piece, wait_limit()));
    sent += piece;
  }
  connection.runtime.reset();
  EXPECT_TRUE(connection.read_to_end() == sent);
  EXPECT_FALSE(connection.relay->gave_up());
}

TEST(Relay, ClosesTheStreamRatherThanBlockItsWriter) {
  Connection connection({.limits = {.lease_ns = 60 * kSecond, .buffer_bytes = 1 << 20}});
  const Result<> sent = send_all(connection.runtime.get(), std::string(16 << 20, 'x'), wait_limit());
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

// On one core the relay waits for its turn, as it does on a busy machine.
class StoppedRelay : public ::testing::Test {
 protected:
  StoppedRelay() {
    sched_getaffinity(0, sizeof cores_, &cores_);
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
  }
  ~StoppedRelay() override { sched_setaffinity(0, sizeof cores_, &cores_); }

  static void expect_to_go_on_after_stops_for(int64_t ns) {
    Connection connection({.limits = {.lease_ns = 60 * kSecond}});
    pid_t child = 0;
    std::ifstream children("/proc/thread-self/children");
    for (pid_t later = 0; children >> later;) child = later;
    ASSERT_GT(child, 0);
    const Deadline end = Deadline::after(ns);
    do kill(child, SIGSTOP);
    while (!end.passed());
    EXPECT_TRUE(send_all(connection.runtime.get(), std::string(1 << 20, 'x'), wait_limit()));
    kill(child, SIGCONT);
  }

 private:
  cpu_set_t cores_{};
};

TEST_F(StoppedRelay, GoesOnIfStoppedAtOnce) {
  for (int i = 0; i < 4 && !HasFailure(); ++i) expect_to_go_on_after_stops_for(0);
}

TEST_F(StoppedRelay, GoesOnIfStoppedWhileItsTimerFires) {
  expect_to_go_on_after_stops_for(300 * kMillisecond);
}

TEST(Relay, AsksTheRuntimeToStopWhenTheLeaseEnds) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Fd control(ends[0]);
  Connection connection({.lifeline = {Fd(ends[1]), [](const Fd& kept) { return Fd(dup(kept.get())); }},
                         .stop_request = "stop",
                         .limits = {.lease_ns = 50 * kMillisecond}});

  EXPECT_EQ(receive_exactly(control.get(), 4, wait_limit()).value(), "stop");
  EXPECT_TRUE(send_all(connection.runtime.get(), "last events", wait_limit()));
  connection.runtime.reset();
  EXPECT_EQ(connection.read_to_end(), "last events");
  EXPECT_TRUE(connection.relay->gave_up());
}

TEST(Relay, IsReapedThoughItOutlivesItsOwner) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Fd control(ends[0]);
  Connection paused({.lifeline = {Fd(ends[1]), [](const Fd& kept) { return Fd(dup(kept.get())); }},
                     .stop_request = "stop"});
  pid_t child = 0;
  std::ifstream children("/proc/thread-self/children");
  for (pid_t later = 0; children >> later;) child = later;
  paused.relay.reset();
  paused.runtime.reset();
  siginfo_t exit{};
  waitid(P_PID, child, &exit, WEXITED | WNOWAIT);

  Connection next({});
  next.relay.reset();
  EXPECT_EQ(waitpid(child, nullptr, WNOHANG), -1);
}

}  // namespace
}  // namespace hotprobe::dotnet::eventpipe

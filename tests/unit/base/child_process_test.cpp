#include "base/child_process.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>

#include "base/forked.h"

namespace hotprobe {
namespace {

constexpr int64_t kChildWaitNs = 30 * kSecond;

bool is_reaped(pid_t pid) {
  siginfo_t info{};
  return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0;
}

// A child that answers each SIGTERM with a byte, and exits once the socket is closed.
struct StubbornChild {
  explicit StubbornChild(ChildEnding ending) {
    auto ends = socket_pair().value();
    process = ChildProcess::fork("it", ending, [&] {
                ends.first.reset();
                dup2(ends.second.get(), STDIN_FILENO);
                std::signal(SIGTERM, [](int) { std::ignore = write(STDIN_FILENO, "T", 1); });
                char byte = 'R';
                return write(STDIN_FILENO, &byte, 1) == 1 && read(STDIN_FILENO, &byte, 1) == 0 ? 0 : 1;
              }).value();
    socket = std::move(ends.first);
    pid = process.pid();
    EXPECT_EQ(next_byte(), "R");
  }
  std::string next_byte() const {
    return receive_exactly(socket.get(), 1, Deadline::after(kChildWaitNs)).value_or("");
  }

  Fd socket;
  ChildProcess process;
  pid_t pid = 0;
};

TEST(ChildProcess, IsKilledAndReapedByItsLastOwner) {
  StubbornChild child({SIGKILL, kChildWaitNs});
  {
    ChildProcess owner = std::move(child.process);
    child.process = {};
    EXPECT_FALSE(owner.exit_status(10 * kMillisecond));
  }
  EXPECT_TRUE(is_reaped(child.pid));
  EXPECT_EQ(child.next_byte(), "");
}

TEST(ChildProcess, GetsOneSigtermAndThenSigkill) {
  StubbornChild child({SIGTERM, 2 * kSecond});
  child.process = {};
  EXPECT_EQ(child.next_byte(), "T");
  EXPECT_EQ(child.next_byte(), "");
  EXPECT_TRUE(is_reaped(child.pid));
}

TEST(ChildProcess, MayOutliveItsOwnerAndIsReapedLater) {
  StubbornChild child({0, 0});
  child.process = {};
  child.socket.reset();
  siginfo_t info{};
  ASSERT_EQ(waitid(P_PID, child.pid, &info, WEXITED | WNOWAIT), 0);
  EXPECT_EQ(std::pair(info.si_code, info.si_status), std::pair(int{CLD_EXITED}, 0));
  ChildProcess::reap_abandoned();
  EXPECT_TRUE(is_reaped(child.pid));
}

TEST(ChildProcess, AnExceptionEndsAFork) {
  auto child = ChildProcess::fork("it", {}, []() -> int { throw std::runtime_error("failed"); }).value();
  EXPECT_EQ(describe_exit(child.exit_status(kChildWaitNs).value()), "exited with status 1");
}

TEST(ChildProcess, AnIsolatedOneHasOnlyWhatItIsGiven) {
  setenv("HOTPROBE_TEST_SECRET", "1", 1);
  const Fd inheritable(dup(STDERR_FILENO));
  const auto run = [](const std::string& script, bool isolated) {
    const ChildProcess::Options options{
        .program = "/bin/sh", .environment = {"GIVEN=1"}, .isolated = isolated};
    return ChildProcess::start({"a name", "-c", script}, options).value().exit_status(kChildWaitNs).value() ==
           0;
  };
  for (const bool isolated : {false, true}) {
    EXPECT_TRUE(run(R"([ "$0" = "a name" ] && [ -n "$GIVEN" ])", isolated));
    EXPECT_EQ(run(R"([ -z "$HOTPROBE_TEST_SECRET" ])", isolated), isolated);
    EXPECT_EQ(run(fmt::format("[ ! -e /proc/self/fd/{} ]", inheritable.get()), isolated), isolated);
  }
}

}  // namespace
}  // namespace hotprobe

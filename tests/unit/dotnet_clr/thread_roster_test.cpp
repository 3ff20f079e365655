#include "dotnet/clr/thread_roster.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <thread>

namespace hotprobe::dotnet::clr {
namespace {

// The start of a new thread that a scan finds before the probe announces it, `delay_ns` after the scan.
void check_start_of_scanned_thread(int64_t delay_ns) {
  const auto self = target::Process::open(getpid());
  profile::RecordingBuilder builder(0, "", {}, {});
  ThreadRoster roster(*self, builder, 0);
  const int64_t before_ns = unix_ns();
  std::thread([&] {
    const int64_t running_ns = unix_ns();
    roster.scan(running_ns);
    roster.started(gettid(), 1, running_ns + delay_ns);
    const int64_t start_ns = builder.find_thread(roster.key_of(gettid(), running_ns))->start_ns;
    EXPECT_GE(start_ns, before_ns);
    EXPECT_LE(start_ns, running_ns + std::min(delay_ns, 2 * target::ticks_to_ns(1)));
  }).join();
}

TEST(ThreadRoster, TheProbeCorrectsAStartThatProcRoundedDown) {
  check_start_of_scanned_thread(0);
}

TEST(ThreadRoster, ANativeThreadThatEntersManagedCodeLaterKeepsItsStart) {
  check_start_of_scanned_thread(60 * kSecond);
}

}  // namespace
}  // namespace hotprobe::dotnet::clr

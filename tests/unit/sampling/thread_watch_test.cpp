#include "sampling/thread_watch.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <thread>

namespace hotprobe::sampling {
namespace {

// The start of a new thread that a scan finds before the probe announces it, `delay_ns` after the scan.
void check_start_of_scanned_thread(int64_t delay_ns) {
  const auto self = target::Process::open(getpid());
  profile::RecordingBuilder builder(0, "", {}, {});
  ThreadWatch threads(*self, builder, ThreadWatch::Ids::targets);
  const int64_t before_ns = unix_ns();
  std::thread([&] {
    const int64_t running_ns = unix_ns();
    threads.scan(running_ns);
    threads.started(gettid(), running_ns + delay_ns);
    const int64_t start_ns = builder.find_thread(threads.key_of(gettid(), running_ns))->start_ns;
    EXPECT_GE(start_ns, before_ns);
    EXPECT_LE(start_ns, running_ns + std::min(delay_ns, 2 * target::ticks_to_ns(1)));
  }).join();
}

TEST(ThreadWatch, TheProbeCorrectsAStartThatProcRoundedDown) {
  check_start_of_scanned_thread(0);
}

TEST(ThreadWatch, ANativeThreadThatEntersManagedCodeLaterKeepsItsStart) {
  check_start_of_scanned_thread(60 * kSecond);
}

TEST(ThreadWatch, AnIdThatIsUsedAgainIsANewThreadButARepeatedStartIsNot) {
  constexpr uint32_t kId = INT32_MAX;
  const auto self = target::Process::open(getpid());
  profile::RecordingBuilder builder(0, "", {}, {});
  ThreadWatch threads(*self, builder, ThreadWatch::Ids::ours);
  threads.started(kId, kSecond);
  const ThreadKey first = threads.key_of(kId, kSecond);
  threads.started(kId, kSecond + kMicrosecond);
  EXPECT_EQ(threads.key_of(kId, kSecond), first);
  EXPECT_TRUE(threads.take_endings().empty());
  threads.ended(kId, 2 * kSecond);
  threads.started(kId, 3 * kSecond);
  EXPECT_NE(threads.key_of(kId, 3 * kSecond), first);
  EXPECT_EQ(threads.take_endings().at(0).thread, first);
}

}  // namespace
}  // namespace hotprobe::sampling

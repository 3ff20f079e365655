#include "target/scheduling.h"

#include <unistd.h>

#include <thread>

#include "base/clock.h"
#include "support/property.h"

namespace hotprobe::target {
namespace {

TEST(Scheduling, ReadsWhatTheKernelWritesAndNothingNegative) {
  testing::for_seeds(2000, [](testing::Random& random) {
    const RunTimes times{static_cast<int64_t>(random.below(1ULL << 61)), 0, 7};
    const std::string schedstat = fmt::format("{} {} {}\n", times.cpu_ns, times.runnable_ns, times.turns);
    EXPECT_EQ(parse_schedstat(schedstat), times);
    EXPECT_GE(parse_schedstat(random.damaged(schedstat)).value_or(times).cpu_ns, 0);

    const uint64_t sp = random.any();
    const std::string call = random.one_in(2) ? "-1" : "202 0x1 0x2 0x0 0x0 0x0 0xffffffff";
    const std::string syscall = fmt::format("{} {:#x} 0x7f00\n", call, sp);
    const Position position = parse_position(syscall).value();
    EXPECT_EQ(std::tuple(position.blocked, position.sp, position.ip), std::tuple(true, sp, 0x7F00U));
    EXPECT_TRUE(parse_position(random.damaged(syscall)).value_or(position).blocked);
  });
  EXPECT_FALSE(parse_position("running\n").value().blocked);
  EXPECT_FALSE(parse_schedstat("1 2\n"));
}

TEST(Scheduling, FindsWhereAThreadIsBlocked) {
  const Process self = Process::open(getpid()).value();
  std::atomic<uint32_t> tid = 0;
  std::atomic<bool> released = false;
  uint64_t frame = 0;
  const std::jthread thread([&] {
    frame = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
    tid = gettid();
    released.wait(false);
  });
  while (tid == 0 || !read_position(self, tid).value().blocked) sleep_ns(kMillisecond);
  EXPECT_LT(frame - read_position(self, tid).value().sp, 8192U);
  EXPECT_GT(read_run_times(self, tid).value().turns, 0);
  released = true;
  released.notify_one();
}

}  // namespace
}  // namespace hotprobe::target

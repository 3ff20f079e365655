#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <thread>

#include "base/bytes.h"
#include "perf/kernel_symbols.h"
#include "perf/sampler.h"
#include "support/property.h"

namespace hotprobe::perf {
namespace {

using ::testing::HasSubstr;

std::string record_of(uint32_t type, const std::string& body) {
  std::string bytes;
  append_raw(bytes,
             perf_event_header{type, 0, static_cast<uint16_t>(sizeof(perf_event_header) + body.size())});
  return bytes + body;
}

std::string words(const std::vector<uint64_t>& values) {
  std::string bytes;
  for (const uint64_t value : values) append_raw(bytes, value);
  return bytes;
}

TEST(PerfRecord, SamplesRoundTripAndDamageStaysInBounds) {
  testing::for_seeds(2000, [](testing::Random& random) {
    const std::vector<uint64_t> kernel(random.below(4), 0xFFFFFFFF81000000 + random.below(99));
    const std::vector<uint64_t> registers(3, random.any());
    const std::string stack = random.bytes(64);
    const std::string bytes = record_of(
        PERF_RECORD_SAMPLE,
        words({uint64_t{8} << 32 | 7, 100, 1, 50, kernel.size() + 3, PERF_CONTEXT_KERNEL}) + words(kernel) +
            words({PERF_CONTEXT_USER, 0x1000, PERF_SAMPLE_REGS_ABI_64}) + words(registers) + words({64}) +
            stack + std::string(64 - stack.size(), 'x') + words({stack.size()}));
    const Record record = parse_record(bytes, 3).value();
    EXPECT_EQ(std::tuple(record.pid, record.tid, record.time_ns, record.period_ns),
              std::tuple(7U, 8U, 100, 50));
    EXPECT_EQ(pid_of_sample(bytes), 7U);
    EXPECT_EQ(record.kernel_stack, kernel);
    EXPECT_EQ(record.registers, registers);
    EXPECT_EQ(record.user_stack, stack);
    EXPECT_FALSE(
        parse_record(record_of(PERF_RECORD_SAMPLE, bytes.substr(8, random.below(bytes.size() - 8))), 3));
    EXPECT_LE(parse_record(random.damaged(bytes), 3).value_or(Record{}).user_stack.size(), bytes.size());
  });
}

TEST(KernelSymbols, NamesFunctionsAndModules) {
  const auto symbols = KernelSymbols::parse(
      "ffffffffc0001000 t nft_do_chain\t[nf_tables]\n"
      "ffffffff81000100 T do_syscall_64\n"
      "ffffffff81000180 D some_data\n"
      "garbage\n");
  EXPECT_EQ(symbols.frame_at(0xFFFFFFFF81000190).function, "do_syscall_64");
  EXPECT_EQ(symbols.frame_at(0xFFFFFFFFC0001001).module, "nf_tables");
  EXPECT_EQ(symbols.frame_at(0xFFFFFFFF81000000).function, "[kernel]");
  EXPECT_EQ(symbols.frame_at(0xFFFFFFFF91000000).function, "[kernel]");
  EXPECT_TRUE(KernelSymbols::parse("0000000000000000 T hidden\n").empty());
  testing::for_seeds(1000, [](testing::Random& random) {
    EXPECT_NE(KernelSymbols::parse(random.text_from({"1T \t\n[]\0", 8}, 60)).frame_at(0x111).function, "");
  });
}

int64_t thread_cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

// Almost all in user code, which is sampled with any rights.
void burn(int64_t cpu_ns, const std::function<void()>& meanwhile = [] {}) {
  for (const int64_t end_ns = thread_cpu_ns() + cpu_ns; thread_cpu_ns() < end_ns; meanwhile())
    for (std::atomic<int> count = 0; count.fetch_add(1, std::memory_order_relaxed) < 50'000;) {
    }
}

class PerfSampler : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto access = check_access(self_);
    if (access) return;
    ASSERT_STRNE(getenv("CI"), "true") << access.error().message;
    GTEST_SKIP() << access.error().message;
  }
  Result<Sampler> start(int64_t period_ns, uint32_t stack_bytes) const {
    return Sampler::start(self_, {.period_ns = period_ns, .register_mask = 1, .stack_bytes = stack_bytes});
  }
  target::Process self_ = target::Process::open(getpid()).value();
};

TEST_F(PerfSampler, FollowsALaterThreadThroughAChangeOfRate) {
  Sampler sampler = start(kMillisecond, 512).value();
  uint32_t tid = 0;
  std::thread([&] {
    tid = gettid();
    pthread_setname_np(pthread_self(), "late");
    burn(200 * kMillisecond);
    EXPECT_TRUE(sampler.set_period(2 * kMillisecond));
    burn(200 * kMillisecond);
  }).join();
  sampler.stop();

  std::map<int64_t, int64_t> weight_by_period;
  std::map<Record::Kind, int> counts;
  for (const Record& record : sampler.read()) {
    if (record.tid != tid) continue;
    ++counts[record.kind];
    weight_by_period[record.period_ns / kMillisecond * kMillisecond] += record.period_ns;
    EXPECT_TRUE(record.kind != Record::Kind::rename || record.name == "late");
  }
  EXPECT_EQ(counts[Record::Kind::thread_start], 1);
  EXPECT_EQ(counts[Record::Kind::rename], 1);
  EXPECT_NEAR(weight_by_period[kMillisecond], 200 * kMillisecond, 60 * kMillisecond);
  EXPECT_NEAR(weight_by_period[2 * kMillisecond], 200 * kMillisecond, 60 * kMillisecond);
}

TEST_F(PerfSampler, CountsWhatAFullRingDrops) {
  constexpr int64_t kPeriodNs = 250 * kMicrosecond;
  Sampler sampler = start(kPeriodNs, 60 << 10).value();
  burn(400 * kMillisecond);
  uint64_t kept = 0;
  uint64_t lost = 0;
  const auto read = [&] {
    for (const Record& record : sampler.read()) {
      kept += record.kind == Record::Kind::sample;
      lost += record.lost;
    }
  };
  burn(10 * kMillisecond, read);
  sampler.stop();
  read();
  EXPECT_GT(lost, 500U);
  EXPECT_NEAR(kept + lost, 410.0 * kMillisecond / kPeriodNs, 500);
}

TEST_F(PerfSampler, SaysHowManyDescriptorsItNeeds) {
  constexpr uid_t kNobody = 65534;
  const auto start_with_few = [&] {
    if (geteuid() == 0 && setuid(kNobody) != 0) _exit(1);  // root needs only one for each CPU
    const size_t few = usable_cpus(self_).size() + 40;
    const rlimit limit{few, few};
    setrlimit(RLIMIT_NOFILE, &limit);
    std::fputs(start(kMillisecond, 512).error().fix.c_str(), stderr);
    _exit(0);
  };
  // In a child, because a hard limit cannot be raised again.
  EXPECT_EXIT((self_ = target::Process::open(getpid()).value(), start_with_few()),
              ::testing::ExitedWithCode(0), HasSubstr("ulimit -n"));
}

}  // namespace
}  // namespace hotprobe::perf

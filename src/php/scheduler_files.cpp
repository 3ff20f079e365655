#include "php/scheduler_files.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace hotprobe::php {
namespace {

// From getting a core until the return from the call that slept.
constexpr int64_t kWakingNs = 20 * kMicrosecond;

auto read_and_parse(const Fd& file, auto parse) {
  std::array<char, 8192> text;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled as used
  const ssize_t size = file ? pread(file.get(), text.data(), text.size(), 0) : 0;
  return parse(std::string_view(text.data(), std::max<ssize_t>(size, 0)));
}

struct SchedulerFiles final : SchedulerView {
  std::optional<Arrivals> arrivals() override { return read_and_parse(schedstat, parse_arrivals); }
  std::optional<Departures> departures() override {
    return sched ? read_and_parse(sched, parse_sched) : read_and_parse(status, parse_status_switches);
  }
  std::optional<Readiness> readiness() override { return read_and_parse(stat, parse_readiness); }

  Fd stat, schedstat, sched, status;
};

using Cores = std::array<cpu_set_t, 8>;  // one holds only 1,024

Cores allowed_cores() {
  Cores cores{};
  sched_getaffinity(0, sizeof cores, cores.data());
  return cores;
}

// Each thread takes three.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// A sampler that has to wait for its core gets it when PHP goes to sleep or at the kernel's tick, and would
// see too much of those moments. From Linux 6.12 a short time slice lets it go first; it gets no more CPU for
// that.
void ask_for_short_slice() {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.slice_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

Result<CoreWatch> watch_thread(const target::Process& process, uint32_t id) {
  static std::once_flag raised;
  std::call_once(raised, raise_descriptor_limit);
  const auto open_if_there = [&](std::string_view name, Fd& file) -> Result<> {
    const std::string path = fmt::format("task/{}/{}", id, name);
    const int opened = openat(process.folder(), path.c_str(), O_RDONLY | O_CLOEXEC);
    if (opened < 0 && errno != ENOENT) return fail_errno("cannot open {}", path);
    file.reset(opened);
    return {};
  };
  auto files = std::make_unique<SchedulerFiles>();
  HP_CHECK(open_if_there("stat", files->stat));
  HP_CHECK(open_if_there("schedstat", files->schedstat));
  HP_CHECK(open_if_there("sched", files->sched));
  if (!files->departures()) files->sched.reset();
  if (!files->sched) HP_CHECK(open_if_there("status", files->status));
  return CoreWatch(std::move(files));
}

ThisThread::ThisThread() : sched_(open("/proc/thread-self/sched", O_RDONLY | O_CLOEXEC)) {
  ask_for_short_slice();
  // With slack, the kernel wakes us along with other timers, such as the one that PHP sleeps on.
  prctl(PR_SET_TIMERSLACK, 1);
  const Cores allowed = allowed_cores();
  can_change_core_ = CPU_COUNT_S(sizeof allowed, allowed.data()) > 1;
}

void ThisThread::change_core() {
  const Cores allowed = allowed_cores();
  Cores others = allowed;
  CPU_CLR_S(core(), sizeof others, others.data());
  can_change_core_ = sched_setaffinity(0, sizeof others, others.data()) == 0;
  if (can_change_core_) sched_setaffinity(0, sizeof allowed, allowed.data());
}

void ThisThread::note_waking() {
  woken_ns_ = monotonic_ns();
  earliest_arrival_ns_.reset();
}

int ThisThread::core() {
  return sched_getcpu();
}

// One switch gives the same time to the thread that goes and to the one that comes. Ours moves on with each
// tick or waking on this core, but by no more than we have been awake.
std::optional<bool> ThisThread::arrived_at(int64_t core_time_ns) {
  if (!earliest_arrival_ns_) {
    const auto own = read_and_parse(sched_, parse_sched);
    if (!own || !own->counted_at_ns) return std::nullopt;
    latest_arrival_ns_ = *own->counted_at_ns;
    earliest_arrival_ns_ = latest_arrival_ns_ - (monotonic_ns() - woken_ns_) - kWakingNs;
  }
  return core_time_ns >= *earliest_arrival_ns_ && core_time_ns <= latest_arrival_ns_;
}

}  // namespace hotprobe::php

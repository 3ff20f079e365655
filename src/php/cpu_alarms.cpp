#include "php/cpu_alarms.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

namespace hotprobe::php {
namespace {

timespec to_timespec(int64_t duration_ns) {
  return {duration_ns / kSecond, duration_ns % kSecond};
}

}  // namespace

std::unique_ptr<CpuAlarms> CpuAlarms::create(pid_t first, int64_t period_ns) {
  std::unique_ptr<CpuAlarms> alarms(new CpuAlarms(period_ns));
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGRTMIN);
  // It stays blocked, since one that is still pending at the end would kill us.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  alarms->signals_.reset(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  return alarms->signals_ && alarms->watch({first}) ? std::move(alarms) : nullptr;
}

CpuAlarms::~CpuAlarms() {
  for (const auto& [pid, alarm] : alarms_) timer_delete(alarm.timer);
}

bool CpuAlarms::watch(const std::vector<pid_t>& pids) {
  std::erase_if(alarms_, [&](const auto& entry) {
    if (std::ranges::binary_search(pids, entry.first)) return false;
    timer_delete(entry.second.timer);
    return true;
  });
  bool complete = true;
  for (const pid_t pid : pids) {
    clockid_t clock{};
    if (alarms_.contains(pid) || clock_getcpuclockid(pid, &clock) != 0) continue;
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGRTMIN;
    event.sigev_value.sival_int = pid;
    event._sigev_un._tid = gettid();
    timer_t timer{};
    if (timer_create(clock, &event, &timer) != 0) {
      complete = false;
      continue;
    }
    // A chance start gives a worker that lives for less than a period its fair chance of a sample.
    const int64_t first_ns = std::uniform_int_distribution<int64_t>(1, period_ns_)(random_);
    const itimerspec times{.it_interval = to_timespec(period_ns_), .it_value = to_timespec(first_ns)};
    timer_settime(timer, 0, &times, nullptr);
    alarms_[pid] = {timer};
  }
  return complete;
}

std::vector<CpuAlarms::Ring> CpuAlarms::take() {
  std::array<signalfd_siginfo, 32> signals;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled as used
  const ssize_t size = std::max<ssize_t>(0, read(signals_.get(), signals.data(), sizeof signals));
  std::vector<Ring> rings;
  for (const signalfd_siginfo& signal : std::span(signals).first(size / sizeof(signalfd_siginfo))) {
    const auto alarm = alarms_.find(signal.ssi_int);
    if (signal.ssi_code != SI_TIMER || alarm == alarms_.end()) continue;
    alarm->second.unsampled_ns += period_ns_ * (int64_t{1} + signal.ssi_overrun);
    rings.push_back({alarm->first, alarm->second.unsampled_ns});
  }
  return rings;
}

void CpuAlarms::mark_sampled(pid_t pid) {
  if (const auto alarm = alarms_.find(pid); alarm != alarms_.end()) alarm->second.unsampled_ns = 0;
}

}  // namespace hotprobe::php

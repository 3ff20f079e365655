#include "php/pause.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <future>

#include "arch/kernel_registers.h"
#include "base/clock.h"

namespace hotprobe::php {
namespace {

constexpr int64_t kStopTimeoutNs = 500 * kMillisecond;

Result<> seize_and_run(pid_t thread, const std::function<Result<>()>& work) {
  const auto refused = [&] { return fail_errno("cannot pause thread {} (is a debugger attached?)", thread); };
  if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0) return refused();
  const std::string call = arch::call_before_stop(thread);
  if (ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0) return refused();
  int status = 0;
  for (const Deadline deadline = Deadline::after(kStopTimeoutNs);
       waitpid(thread, &status, WNOHANG | __WALL) != thread; sleep_ns(20 * kMicrosecond)) {
    if (deadline.passed()) return fail("thread {} did not pause", thread);
  }
  if (status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) == SIGTRAP)
    arch::restart_interrupted_wait(thread, call);
  Result<> done = WIFSTOPPED(status) ? work() : fail("thread {} has ended", thread);
  // It may have stopped for a signal of its own, which it must still get.
  const long signal = WIFSTOPPED(status) && status >> 16 == 0 ? WSTOPSIG(status) : 0;
  ptrace(PTRACE_DETACH, thread, 0, signal);
  return done;
}

}  // namespace

Result<> while_paused(uint32_t thread, const std::function<Result<>()>& work) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);  // Ctrl-Z must wait
  std::future<Result<>> done =
      std::async(std::launch::async, seize_and_run, static_cast<pid_t>(thread), work);
  done.wait();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return done.get();
}

}  // namespace hotprobe::php

#include "base/forked.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>

namespace hotprobe {

Result<std::pair<Fd, Fd>> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return fail_errno("cannot make a socket");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return std::pair{Fd(ends[0]), Fd(ends[1])};
}

void close_all_but(const std::vector<int>& kept) {
  const int highest = std::ranges::max(kept);
  for (int fd = 0; fd < highest; ++fd) {
    if (std::ranges::count(kept, fd) == 0) close(fd);
  }
#ifdef __linux__
  if (close_range(highest + 1, ~0U, 0) == 0) return;
#endif
  const long limit = std::clamp(sysconf(_SC_OPEN_MAX), 1024L, 1L << 16);
  for (int fd = highest + 1; fd < limit; ++fd) close(fd);
}

// SIGSTOP cannot be ignored, but a timer of our own can undo it.
void withstand_signals() {
  setsid();
  sigset_t blocked;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGCONT);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
#ifndef __APPLE__                    // it has no POSIX timers
  std::signal(SIGCONT, [](int) {});  // a timer whose signal is ignored does not fire again
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGCONT;
  // A SIGSTOP discards a pending SIGCONT, and that timer never fires again. So there are two, out of step.
  for (const timespec period : {timespec{0, 250 * kMillisecond}, timespec{1, 130 * kMillisecond}}) {
    const itimerspec schedule{period, period};
    timer_t timer{};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) timer_settime(timer, 0, &schedule, nullptr);
  }
#endif
}

}  // namespace hotprobe

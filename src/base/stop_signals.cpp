#include "base/stop_signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "base/clock.h"

namespace hotprobe {
namespace {

constexpr int64_t kRepeatedStopNs = 2 * kSecond;
std::atomic<int64_t> first_stop_ns = 0;
std::atomic<bool> repeated_stop_exits = true;

void on_stop_signal(int signal) {
  const int64_t now_ns = monotonic_ns();
  int64_t first_ns = 0;
  if (!first_stop_ns.compare_exchange_strong(first_ns, now_ns) && now_ns - first_ns > kRepeatedStopNs &&
      repeated_stop_exits)
    _exit(128 + signal);
}

}  // namespace

void catch_stop_signals(RepeatedStop repeated) {
  repeated_stop_exits = repeated == RepeatedStop::exits;
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(signal, &action, &before);
    if (signal == SIGHUP && before.sa_handler == SIG_IGN) sigaction(signal, &before, nullptr);  // under nohup
  }
}

bool stop_requested() {
  return first_stop_ns != 0;
}

}  // namespace hotprobe

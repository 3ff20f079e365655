#include "watcher.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>

#include "channel.h"

namespace hotprobe::extension::watcher {
namespace {

constexpr size_t kStackBytes = 256 << 10;
constexpr timespec kLeaseCheck{0, 250'000'000};

pthread_t thread;
bool running = false;
bool quitting = false;

void* watch(void* /*unused*/) {
  prctl(PR_SET_NAME, "hotprobe");
  wire::Header& header = *channel.header();
  bool ring_in_use = false;
  for (;;) {
    const uint32_t doorbell = wire::load(header.doorbell);
    if (wire::load(quitting)) return nullptr;
    const uint64_t session = wire::live_session(header);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    const bool pending = session != wire::load(applied_session);
    if (pending) request_interrupt();

    // One more round after the end, so that the interpreter's last records go too.
    const bool clean_up = ring_in_use && session == 0;
    ring_in_use = session != 0;
    const bool timed_out = syscall(SYS_futex, &header.doorbell, FUTEX_WAIT, doorbell,
                                   ring_in_use || clean_up ? &kLeaseCheck : nullptr, nullptr, 0) != 0 &&
                           errno == ETIMEDOUT;
    if (clean_up && timed_out) channel.release_memory();
    if (clean_up && !timed_out) ring_in_use = true;
  }
}

}  // namespace

void start() {
  // The thread inherits this mask, so every signal still goes to the program.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  quitting = false;
  running = pthread_create(&thread, &attributes, watch, nullptr) == 0;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void stop() {
  if (!running) return;
  wire::store(quitting, true);
  wire::ring_doorbell(*channel.header());
  pthread_join(thread, nullptr);
  running = false;
}

void forget_after_fork() {
  running = false;
}

}  // namespace hotprobe::extension::watcher

#include "watcher.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>

#include "channel.h"

namespace hotprobe::extension::watcher {
namespace {

constexpr size_t kStackBytes = 256 << 10;
constexpr timespec kLeaseCheck{0, 250'000'000};

// What the two threads share.
struct Watch {
  pthread_t thread;
  bool running;
  bool quitting;
  const Channel* channel;
  const uint64_t* applied_session;
  volatile bool* flag;
  pthread_mutex_t flag_mutex;
};
HOTPROBE_PER_THREAD Watch own{{}, false, false, nullptr, nullptr, nullptr, PTHREAD_MUTEX_INITIALIZER};
pthread_key_t ending_key;

void interrupt(Watch& shared) {
  if (!kThreadSafe) return request_interrupt();
  pthread_mutex_lock(&shared.flag_mutex);
  if (shared.flag != nullptr) request_interrupt(shared.flag);
  pthread_mutex_unlock(&shared.flag_mutex);
}

void stop_with_thread() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_key_create(&ending_key, [](void* /*unused*/) {
      stop();
      channel.close_unless_first();
    });
  });
  pthread_setspecific(ending_key, &own);
}

void* watch(void* argument) {
  prctl(PR_SET_NAME, "hotprobe");
  Watch& shared = *static_cast<Watch*>(argument);
  wire::Header& header = *shared.channel->header();
  bool ring_in_use = false;
  for (;;) {
    const uint32_t doorbell = wire::load(header.doorbell);
    if (wire::load(shared.quitting)) return nullptr;
    const uint64_t session = wire::live_session(header);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    const bool pending = session != wire::load(*shared.applied_session);
    if (pending) interrupt(shared);
    wire::store(header.heard_session, session);

    // One more round after the end, so that the interpreter's last records go too.
    const bool clean_up = ring_in_use && session == 0;
    ring_in_use = session != 0;
    const bool timed_out = syscall(SYS_futex, &header.doorbell, FUTEX_WAIT, doorbell,
                                   ring_in_use || clean_up ? &kLeaseCheck : nullptr, nullptr, 0) != 0 &&
                           errno == ETIMEDOUT;
    if (clean_up && timed_out) shared.channel->release_memory();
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
  own.quitting = false;
  own.channel = &channel;
  own.applied_session = &applied_session;
  own.running = pthread_create(&own.thread, &attributes, watch, &own) == 0;
  if (kThreadSafe) stop_with_thread();
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void stop() {
  if (!own.running) return;
  wire::store(own.quitting, true);
  wire::ring_doorbell(*channel.header());
  pthread_join(own.thread, nullptr);
  own.running = false;
}

void forget_after_fork() {
  own.running = false;
  own.flag_mutex = PTHREAD_MUTEX_INITIALIZER;
}

void set_in_request(bool in_request) {
  if (!kThreadSafe) return;
  pthread_mutex_lock(&own.flag_mutex);
  own.flag = in_request ? interrupt_flag() : nullptr;
  pthread_mutex_unlock(&own.flag_mutex);
}

}  // namespace hotprobe::extension::watcher

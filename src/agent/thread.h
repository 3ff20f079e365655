#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace hotprobe::agent {

// With every signal blocked, so that SIGTERM wakes the main loop.
template <typename Function>
std::jthread start_thread(Function function) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::jthread thread(std::move(function));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace hotprobe::agent

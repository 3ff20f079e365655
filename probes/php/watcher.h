// A thread that sleeps until the switch changes, and then interrupts the interpreter. A signal would do the
// same, but it would also cut the program's sleep() short.
#pragma once

#include <cstdint>

namespace hotprobe::extension::watcher {

// Without it, which a limit on threads can cause, the switch is read only when a request starts.
void start();
void stop();
void forget_after_fork();

// The session that the interpreter has acted on.
inline uint64_t applied_session = 0;

}  // namespace hotprobe::extension::watcher

// A thread that sleeps until the switch changes, and then interrupts the interpreter. A signal would do the
// same, but it would also cut the program's sleep() short.
#pragma once

#include "zend.h"

namespace hotprobe::extension::watcher {

// Without it, which a limit on threads can cause, the switch is read only when a request starts.
void start();
void stop();
void forget_after_fork();
// In a thread-safe build an interpreter is freed before its thread ends, so it is interrupted only in a
// request.
void set_in_request(bool in_request);

// The session that the interpreter has acted on.
inline HOTPROBE_PER_THREAD uint64_t applied_session = 0;

}  // namespace hotprobe::extension::watcher

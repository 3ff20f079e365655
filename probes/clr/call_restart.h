// We signal only threads that are in managed code, but a signal takes microseconds to arrive, and by then the
// thread may have entered a blocking call. The kernel restarts most calls by itself; those with a time-out it
// ends with EINTR. Such a call has only just begun, so starting it again is the same as if the signal had
// come a moment sooner.
#pragma once

#include <ucontext.h>

namespace hotprobe::probe::call_restart {

// On x86-64 the kernel does not tell a handler which call it interrupted. Most of glibc has the number in the
// instruction before; musl, and glibc from 2.41, make all blocking calls in one place. This finds where that
// keeps the number, by interrupting two calls of the probe's thread, whose handler must call observe().
void learn(void (*signal_self)());
void observe(const ucontext_t& context);

// For the handler: whether a call has just ended with EINTR.
bool has_failed(const ucontext_t& context);
// False if it should be restarted, and too little is left of it for that.
bool restart(ucontext_t& context);

}  // namespace hotprobe::probe::call_restart

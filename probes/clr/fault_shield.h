// The runtime handles SIGSEGV, and so every null reference, on an alternate stack of 12 KiB, and leaves that
// stack with frames still on it. Our handler runs there too, and would overwrite them. So SIGPROF is blocked
// for that handler. It turns the fault into an exception and never returns, which leaves the unblocking to
// us.
#pragma once

#include <ucontext.h>

#include "clr/runtime_api.h"

namespace hotprobe::probe::fault_shield {

// A thread can be in that handler at the moment of raise(). It gets no signal until it has used this much
// CPU.
constexpr int64_t kLongestHandlingNs = 200'000;

// Call it once exceptions are monitored, and again and again: a crash reporter may put its own handler first.
void raise();

// The runtime's callback, which runs on the throwing thread's own stack.
HResult exception_thrown();
// Whether a signal arrived at the moment when that unblocked it.
bool held_back(const ucontext_t& context);

// Call it while exceptions are still monitored. It waits for the threads that are between the two.
void lower();

}  // namespace hotprobe::probe::fault_shield

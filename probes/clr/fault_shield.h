// The runtime handles SIGSEGV, and so every null reference, on an alternate stack of 12 KiB, and leaves that
// stack with frames still on it. Our handler runs there too, and would overwrite them. So SIGPROF is blocked
// for that handler. It turns the fault into an exception and never returns, which leaves the unblocking to
// us.
//
// Before .NET 9 the runtime's callback for exceptions does that. From 9 on, a runtime whose exceptions are
// monitored passes a stale object to a filter if a collection comes just then, and misses the catch.
// There a thread that leaves a signal unserved gets a nudge, whose handler unblocks it. That is the signal
// with which the runtime suspends threads, since any other could overflow the alternate stack.
#pragma once

#include <ucontext.h>

#include "clr/runtime_api.h"
#include "clr/thread_table.h"

namespace hotprobe::probe::fault_shield {

// A thread can be in that handler at the moment of raise(). It gets no signal until it has used this much
// CPU.
constexpr int64_t kLongestHandlingNs = 200'000;

// Where exceptions are not monitored. Call it before raise().
void begin_nudges();
// Whether another handler has come before that of the nudges, and may call it.
bool was_replaced();
// Only if it is shielded, and in managed code.
void nudge(const thread_table::Entry& entry, ThreadId id);

// Call it once threads can be unblocked, and again and again: a crash reporter may put its own handler first.
void raise();

// The runtime's callback, which runs on the throwing thread's own stack.
HResult exception_thrown();
// Whether a signal arrived at the moment when that unblocked it.
bool held_back(const ucontext_t& context);

// Call it while the runtime's callbacks still come. It waits for the threads that are still shielded.
void lower();

}  // namespace hotprobe::probe::fault_shield

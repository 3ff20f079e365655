// Turns the calls that the hooks or the observer see into records. It keeps its own stack, so that every
// enter that it writes gets an exit, however the call ends.
#pragma once

#include "zend.h"

namespace hotprobe::extension::monitor {

// Whether calls are wanted. enter() may be called only while this is true.
inline HOTPROBE_PER_THREAD bool active = false;

// Leaves `active` false if the filter does not select this request.
void start(uint64_t session, bool mid_request);
void stop(bool mid_request);
// The ring is the parent's, so nothing is written.
void abandon_after_fork();

// Returns whether the call's result will be recorded.
bool enter(zend_execute_data* frame, bool resumed);
// The frame may have been freed by now, and only identifies the call. `result` may be null.
void leave(const zend_execute_data* frame, wire::Outcome outcome, const zval* result);
void count_deep_stack();

#if PHP_VERSION_ID >= 80100
void switch_fiber(zend_fiber_context* from, zend_fiber_context* to);
#endif

}  // namespace hotprobe::extension::monitor

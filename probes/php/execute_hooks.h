// Sees calls by replacing the interpreter's two execute functions, but only while tracing is on.
// It must never be used where the JIT can run: replacing them under compiled code corrupts the program.
#pragma once

#include "zend.h"

namespace hotprobe::extension::execute_hooks {

// Installs or removes the hooks, after a change of monitor::active.
void update();

// The compiler emits calls that bypass the hooks unless they are installed while it runs. These two nest.
void begin_compiling();
void end_compiling();

void begin_request();

// Calls nest on the C stack while they are hooked. Each fiber has its own stack, and so its own count.
uint32_t exchange_nesting(uint32_t nesting, uint32_t limit);

}  // namespace hotprobe::extension::execute_hooks

#pragma once

#include "runtime/subject.h"

namespace hotprobe::session {

// For an engine of which a process takes only one. If another hotprobe runs it, this subscribes to its
// session. Otherwise it runs here, and moves to a session when another hotprobe asks for it.
Result<std::unique_ptr<profile::Source>> start_shared(const runtime::Engine& engine,
                                                      const runtime::Context& context);

}  // namespace hotprobe::session

// One attachment, from the connection to hotprobe until the probe can be unloaded. The connection is a lease:
// when it closes or stays silent, the probe's thread undoes everything and asks to be detached.
#pragma once

#include "clr/runtime_api.h"

namespace hotprobe::probe::session {

HResult open(ComObject& runtime_object, const wire::AttachData& data);
void start_thread();

// The runtime unloads the library right after either of these.
void finish_after_detach();
void finish_at_exit();

Runtime& runtime();

}  // namespace hotprobe::probe::session

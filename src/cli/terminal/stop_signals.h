#pragma once

namespace hotprobe::cli {

// From now on SIGINT, SIGTERM and SIGHUP only make stop_requested() true. One that comes more than two
// seconds after the first ends the program at once, and the target recovers by itself.
void catch_stop_signals();
bool stop_requested();

}  // namespace hotprobe::cli

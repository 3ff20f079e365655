#pragma once

namespace hotprobe {

// When memory runs out, Linux is to end this process before any other. Children inherit that.
void be_first_oom_victim();

}  // namespace hotprobe

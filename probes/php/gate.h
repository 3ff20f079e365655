#pragma once

namespace hotprobe::extension {

// If `hotprobe trace -- COMMAND` started this process, waits until that hotprobe has set the switch.
void wait_at_gate();

}  // namespace hotprobe::extension

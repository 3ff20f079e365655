// If `hotprobe trace -- COMMAND` started this process, these wait until that hotprobe has set the switch.
#pragma once

namespace hotprobe::extension {

void wait_at_gate();
// Otherwise a short child would be gone before its file is found.
void wait_at_gate_after_fork();

}  // namespace hotprobe::extension

// The text that `perf script` prints of a recording of Linux perf.
#pragma once

#include "formats/importer.h"

namespace hotprobe::formats {

// By its first lines.
bool is_perf_script(std::string_view text);

// One of its events becomes cpu: a clock, else cycles, else the first. A note names the others.
Result<profile::Recording> read_perf_script(std::string_view text, Importers importers);

}  // namespace hotprobe::formats

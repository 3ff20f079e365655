// perftools.profiles.Profile, the format of pprof.
#pragma once

#include "formats/output.h"

namespace hotprobe::formats {

// Gzipped. Holds every event, or only the given one.
Result<> write_pprof(const profile::Recording& recording, std::optional<profile::Event> event,
                     const Sink& sink);

// Takes the message itself, not its gzip wrapping.
Result<profile::Recording> read_pprof(std::string_view bytes);

}  // namespace hotprobe::formats

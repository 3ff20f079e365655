#pragma once

#include "base/fd.h"

namespace hotprobe::formats {

// A file without a name in $TMPDIR or /tmp, which goes when it is closed.
Result<Fd> open_scratch_file();

}  // namespace hotprobe::formats

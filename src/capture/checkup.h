#pragma once

#include "runtime/subject.h"

namespace hotprobe::capture {

// For `doctor`. Also takes the failure to find a subject, which is then the only check.
runtime::Checkup check_up(const Result<runtime::Subject>& subject);

}  // namespace hotprobe::capture

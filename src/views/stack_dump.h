// `dump` for a runtime that has a StackDumper.
#pragma once

#include "runtime/subject.h"

namespace hotprobe::views {

std::string stack_dump_report(const runtime::DescribedDump& described, bool json);

}  // namespace hotprobe::views

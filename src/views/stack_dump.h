// `dump` for a runtime that has a StackDumper.
#pragma once

#include "runtime/subject.h"
#include "views/page.h"

namespace hotprobe::views {

std::string stack_dump_report(const runtime::DescribedDump& described, bool json,
                              Terminal terminal = Terminal::of_stdout());

}  // namespace hotprobe::views

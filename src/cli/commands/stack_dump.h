// `dump` for a runtime that has a StackDumper.
#pragma once

#include "runtime/subject.h"

namespace hotprobe::cli {

Result<> dump_stacks(const runtime::Subject& subject, runtime::DumpOptions options,
                     std::span<const std::string> own, bool json);

}  // namespace hotprobe::cli

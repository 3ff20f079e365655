// The JSON of `ps`, `doctor`, and the `dump` of a StackDumper.
#pragma once

#include <string>
#include <vector>

#include "analysis/finding.h"
#include "runtime/subject.h"

namespace hotprobe::views {

// One entry of the array that `ps` prints.
std::string entry_json(const runtime::ProcessEntry& entry);
std::string checkup_json(const runtime::Checkup& checkup);
std::string stack_dump_json(const runtime::DescribedDump& described,
                            std::span<const analysis::Finding> findings);

}  // namespace hotprobe::views

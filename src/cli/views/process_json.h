// The JSON of `ps`, `doctor`, and the `dump` of a StackDumper.
#pragma once

#include <string>
#include <vector>

#include "analysis/findings.h"
#include "runtime/subject.h"

namespace hotprobe::cli {

// One entry of the array that `ps` prints.
std::string subject_json(const runtime::Subject& subject);
std::string checkup_json(const runtime::Checkup& checkup);
std::string stack_dump_json(const runtime::Subject& subject, const runtime::Dump& dump,
                            std::span<const analysis::Finding> findings);

}  // namespace hotprobe::cli

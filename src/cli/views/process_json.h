// The JSON of `ps`, `doctor`, and PHP's `dump`.
#pragma once

#include <string>
#include <vector>

#include "analysis/findings.h"
#include "capture/checkup.h"
#include "php/dump.h"

namespace hotprobe::cli {

// One entry of the array that `ps` prints.
std::string subject_json(const capture::Subject& subject);
std::string checkup_json(const capture::Checkup& checkup);
std::string php_dump_json(const capture::Subject& subject, const php::Dump& dump,
                          std::span<const analysis::Finding> findings);

}  // namespace hotprobe::cli

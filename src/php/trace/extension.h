// Whether a process can be traced call by call, and what to do if not.
#pragma once

#include "target/process.h"

namespace hotprobe::php::trace {

// A step that needs nothing but this program.
constexpr std::string_view kBuildExtension = "hotprobe extension | tar x && hotprobe-php/php/build.sh";

Failure fail_without_extension();

// Only looks.
Result<> check_extension(const target::Process& process);

}  // namespace hotprobe::php::trace

// Our own environment variables.
#pragma once

#include <string>

namespace hotprobe {

// Empty if it is not set.
std::string environment_variable(const char* name);

// TMPDIR, else /tmp.
std::string temporary_folder();

}  // namespace hotprobe

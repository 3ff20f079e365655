// The programs of probes/, which the build links in.
#pragma once

#include <string_view>

namespace hotprobe::embedded {

std::string_view clr_probe();
std::string_view holder();

}  // namespace hotprobe::embedded

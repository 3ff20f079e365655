#pragma once

#include "cli/targets/device_target.h"
#include "runtime/checkup.h"

namespace hotprobe::cli {

// `doctor` for android/PACKAGE and ios/DEVICE. It stops at the first check that fails, and fails itself only
// for a wrong command line.
Result<runtime::Checkup> check_up_device(const std::string& target, const DeviceArguments& arguments);

}  // namespace hotprobe::cli

#pragma once

#include "capture/checkup.h"
#include "cli/targets/device_target.h"

namespace hotprobe::cli {

// `doctor` for android/PACKAGE and ios/DEVICE. It stops at the first check that fails, and fails itself only
// for a wrong command line.
Result<capture::Checkup> check_up_device(const std::string& target, const DeviceArguments& arguments);

}  // namespace hotprobe::cli

// android/PACKAGE and ios/DEVICE as targets.
#pragma once

#include <string>

#include "device/link.h"
#include "reach/connection.h"

namespace hotprobe::reach {

device::LinkOptions link_options(const DeviceChoice& choice, int64_t default_timeout_ns);

// The PACKAGE of android/PACKAGE.
Result<std::string> android_package(const std::string& target);
// The UDID of the device that ios/DEVICE names; empty for the simulator.
Result<std::string> ios_udid(const std::string& target);

// Prints steps and warnings to stderr, and gives up on stop_requested().
device::Observer printing_observer();

// Sets the endpoint, whose end puts the device back.
Result<Connection> open_device_target(const Target& target);

}  // namespace hotprobe::reach

// android/PACKAGE and ios/DEVICE as targets.
#pragma once

#include <string>

#include "cli/usage/command_line.h"

namespace hotprobe::device {
struct LinkOptions;
struct Observer;
}  // namespace hotprobe::device

namespace hotprobe::cli {

struct RuntimeTarget;
struct RuntimeArguments;

// The flags that only devices have.
struct DeviceArguments {
  std::string serial;
  int port = 0;
  std::string timeout;

  void add_to(Command& command);
  Result<device::LinkOptions> options(int64_t default_timeout_ns) const;
};

inline bool is_device_target(const std::string& name) {
  return name.starts_with("android/") || name.starts_with("ios/");
}

// The PACKAGE of android/PACKAGE.
Result<std::string> android_package(const std::string& target);
// The UDID of the device that ios/DEVICE names; empty for the simulator.
Result<std::string> ios_udid(const std::string& target);

// Prints steps and warnings to stderr, and gives up on stop_requested().
device::Observer printing_observer();

// Sets the endpoint, whose end puts the device back.
Result<RuntimeTarget> open_device_target(const RuntimeArguments& arguments);

}  // namespace hotprobe::cli

// android/PACKAGE and ios/DEVICE as targets.
#pragma once

#include <string>

#include "cli/command_line.h"

namespace hotprobe::cli {

struct RuntimeTarget;
struct RuntimeArguments;

// The flags that only devices have.
struct DeviceArguments {
  void add_to(Command& /*command*/) {}
};

inline bool is_device_target(const std::string& name) {
  return name.starts_with("android/") || name.starts_with("ios/");
}

// Sets the endpoint, and may set the link and the description. It gives up on stop_requested().
Result<RuntimeTarget> open_device_target(const RuntimeArguments& arguments);

}  // namespace hotprobe::cli

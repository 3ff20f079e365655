#include "cli/device_target.h"

#include "cli/runtime_target.h"

namespace hotprobe::cli {

Result<RuntimeTarget> open_device_target(const RuntimeArguments& arguments) {
  return fail("cannot reach {}; use --diagnostic-port with a router", arguments.name);
}

}  // namespace hotprobe::cli

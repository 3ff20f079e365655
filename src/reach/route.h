// `route`: joins tools to a runtime on a device or in a browser.
#pragma once

#include "device/route_plan.h"

namespace hotprobe::reach {

// Goes on until stop_requested(), `q`, or the end of its command.
Result<> route(const device::RouteArguments& arguments);

}  // namespace hotprobe::reach

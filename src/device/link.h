// The runtime of an app on a device, as an Endpoint. The device is put back when that is destroyed.
#pragma once

#include <memory>

#include "device/android_app.h"
#include "device/android_changes.h"
#include "device/route_plan.h"
#include "dotnet/ipc/endpoint.h"

namespace hotprobe::device {

struct LinkOptions {
  uint16_t device_port = kUsualDevicePort;
  int64_t timeout_ns = 60 * kSecond;  // for the app to be reached
  bool startup = false;               // the app is to start anew, suspended
};

using Link = std::shared_ptr<dotnet::ipc::Endpoint>;

// The app is installed, and `build` is what it holds.
Result<Link> link_to_android(std::unique_ptr<AndroidChanges> changes, const AndroidApp& app,
                             const AppBuild& build, const LinkOptions& options, const Observer& observer);

// An empty UDID means the simulator, whose apps listen on this machine.
Result<Link> link_to_ios(const std::string& udid, const LinkOptions& options, const Observer& observer);

// The first app that a route would reach, whichever that is.
Result<Link> link_by_route(const RoutePlan& plan, int64_t timeout_ns, const Observer& observer);

// For an iOS app where nothing listens.
std::string ios_build_fix(uint16_t port, bool suspend);

}  // namespace hotprobe::device

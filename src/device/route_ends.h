// The two ends of a route, set up as its plan says.
#pragma once

#include <memory>

#include "device/android_changes.h"
#include "device/route_plan.h"
#include "device/runtime_side.h"

namespace hotprobe::device {

// Where tools connect. There is none if the router calls the tool.
Result<std::vector<UnixListener>> listen_for_tools(const RoutePlan& plan);

struct FarEnd {
  std::unique_ptr<RuntimeSide> side;
  std::unique_ptr<AndroidChanges> android;  // goes first, while the side still listens
  std::string address;                      // where we listen or connect
  std::string udid;                         // of an iOS device
  TcpAddress in_app;                        // the same, as the app must name it

  static Result<FarEnd> open(const RoutePlan& plan, const Observer& observer);
  std::string why_lost(const RoutePlan& plan) const;
  // The app's DOTNET_DiagnosticPorts.
  std::string diagnostic_ports(const RoutePlan& plan, bool suspend) const;
};

}  // namespace hotprobe::device

// From the words of dotnet-dsrouter's command line to what `route` has to set up.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/address.h"

namespace hotprobe::device {

struct RouteArguments {
  std::string mode;
  std::string ipc_server;
  std::string ipc_client;
  std::string tcp_server;
  std::string tcp_client;
  std::string web_socket;
  std::string runtime_timeout;
  std::string forward_port;
  std::string device;
  int device_port = 0;
  std::string verbose;
  std::string block_signals;
  bool info = false;
  bool json = false;
  std::vector<std::string> command;
};

struct RoutePlan {
  enum class Far : uint8_t { tcp_server, tcp_client, websocket };
  enum class Via : uint8_t { direct, adb, usbmux };
  enum class Verbosity : uint8_t { errors, warnings, steps, details };

  bool calls_tool = false;
  std::string ipc_path;  // empty: the sockets that tools find by our pid
  Far far = Far::tcp_server;
  WebSocketAddress address;
  Via via = Via::direct;
  std::string device;
  uint16_t device_port = 0;
  bool emulator = false;
  std::optional<int64_t> timeout_ns;
  Verbosity verbosity = Verbosity::steps;
  std::vector<int> blocked_signals;
  std::vector<std::string> corrections;  // what was taken to mean something else
};

Result<RoutePlan> plan_route(RouteArguments arguments);

}  // namespace hotprobe::device

#include "device/route_plan.h"

#include <algorithm>
#include <array>
#include <csignal>

#include "base/clock.h"
#include "base/text.h"
#include "device/android_changes.h"

namespace hotprobe::device {
namespace {

using Far = RoutePlan::Far;
using Via = RoutePlan::Via;

struct Mode {
  std::string_view name;
  bool calls_tool;
  Far far;
  std::string_view address;  // unless a flag gives one
  Via via = Via::direct;
};

constexpr std::string_view kUsualAddress = "127.0.0.1:9000";
constexpr std::string_view kUsualUrl = "ws://127.0.0.1:8088/diagnostics";
constexpr std::array kModes{
    Mode{"server-server", false, Far::tcp_server, "127.0.0.1:0"},
    Mode{"server-client", false, Far::tcp_client, ""},
    Mode{"client-server", true, Far::tcp_server, "127.0.0.1:0"},
    Mode{"client-client", true, Far::tcp_client, ""},
    Mode{"server-websocket", false, Far::websocket, kUsualUrl},
    Mode{"client-websocket", true, Far::websocket, kUsualUrl},
    Mode{"android", false, Far::tcp_server, "127.0.0.1:0", Via::adb},
    Mode{"android-emu", false, Far::tcp_server, kUsualAddress},
    Mode{"ios", false, Far::tcp_client, kUsualAddress, Via::usbmux},
    Mode{"ios-sim", false, Far::tcp_client, kUsualAddress},
};

Result<Mode> find_mode(const std::string& name) {
  const auto found = std::ranges::find(kModes, to_lower(name), &Mode::name);
  if (found != kModes.end()) return *found;
  std::string names;
  for (const Mode& mode : kModes) names += (names.empty() ? "" : ", ") + std::string(mode.name);
  return fail_usage("'{}' is neither a mode nor a profile; there are {}", name, names);
}

Result<> check_flags(const Mode& mode, const RouteArguments& arguments) {
  const std::string_view near = mode.calls_tool ? "-ipcc" : "-ipcs";
  const std::string_view far = mode.far == Far::websocket    ? "-ws"
                               : mode.far == Far::tcp_server ? "-tcps"
                                                             : "-tcpc";
  for (const auto& [flag, value] : {std::pair{"-ipcs", &arguments.ipc_server},
                                    {"-ipcc", &arguments.ipc_client},
                                    {"-tcps", &arguments.tcp_server},
                                    {"-tcpc", &arguments.tcp_client},
                                    {"-ws", &arguments.web_socket}}) {
    if (!value->empty() && flag != near && flag != far)
      return fail_usage("{} has no {}; it takes {} and {}", mode.name, flag, near, far);
  }
  if (mode.calls_tool && arguments.ipc_client.empty())
    return fail_usage("{} needs -ipcc PATH, the tool's --diagnostic-port", mode.name);
  return {};
}

Result<Via> choose_via(const Mode& mode, const RouteArguments& arguments) {
  const std::string name = to_lower(arguments.forward_port);
  if (name.empty()) return mode.via;
  if (name != "android" && name != "ios")
    return fail_usage("--forward-port takes Android or iOS, not '{}'", arguments.forward_port);
  if (mode.far == Far::websocket) return fail_usage("{} has no --forward-port", mode.name);
  if (name == "ios" && mode.far != Far::tcp_client)
    return fail_usage("usbmuxd can only connect to a device, so iOS needs server-client or client-client");
  return name == "ios" ? Via::usbmux : Via::adb;
}

Result<> choose_address(const Mode& mode, const RouteArguments& arguments, RoutePlan& plan) {
  std::string text = arguments.tcp_server + arguments.tcp_client + arguments.web_socket;  // one at most
  if (text.empty()) text = mode.address;
  if (text.empty() && plan.via != Via::direct) text = plan.via == Via::adb ? "127.0.0.1:0" : kUsualAddress;
  if (text.empty()) return fail_usage("{} needs -tcpc HOST:PORT, where the runtime listens", mode.name);
  if (mode.far == Far::websocket) {
    HP_TRY(plan.address, parse_websocket_address(text));
    return {};
  }
  HP_TRY(plan.address.tcp, parse_tcp_address(text));
  TcpAddress& tcp = plan.address.tcp;
  if (mode.far == Far::tcp_server && tcp.host == "10.0.2.2") {
    plan.corrections.emplace_back("10.0.2.2 is an emulator's name for this machine, so 127.0.0.1 is used");
    tcp.host = "127.0.0.1";
    plan.emulator = true;
  }
  if (mode.far == Far::tcp_client && (tcp.host == "*" || (tcp.port == 0 && plan.via != Via::adb)))
    return fail_usage("-tcpc needs the one host and port where the runtime listens, not {}", tcp.text());
  return {};
}

// dotnet-dsrouter takes the host's port less one for adb. Guides use 9000 on both sides, and mean it.
Result<uint16_t> choose_device_port(const RouteArguments& arguments, const RoutePlan& plan) {
  if (plan.via == Via::direct && (arguments.device_port != 0 || !arguments.device.empty()))
    return fail_usage("--device and --device-port need the profile android or ios, or --forward-port");
  const uint16_t port = plan.address.tcp.port;
  if (arguments.device_port != 0) return static_cast<uint16_t>(arguments.device_port);
  if (plan.via != Via::adb) return port;
  if (port <= 1 || port == kUsualDevicePort || to_lower(arguments.mode) == "android") return kUsualDevicePort;
  return static_cast<uint16_t>(port - 1);
}

Result<RoutePlan::Verbosity> parse_verbosity(const std::string& text) {
  using enum RoutePlan::Verbosity;
  const std::string name = to_lower(text);
  if (name.empty() || name == "info" || name == "information") return steps;
  if (name == "debug" || name == "trace") return details;
  if (name == "warning") return warnings;
  if (name == "none" || name == "critical" || name == "error") return errors;
  return fail_usage("-v takes none, critical, error, warning, info, debug or trace, not '{}'", text);
}

Result<std::vector<int>> parse_signals(std::string text) {
  constexpr std::array<std::pair<std::string_view, int>, 4> kSignals{
      {{"sigint", SIGINT}, {"sigquit", SIGQUIT}, {"sigterm", SIGTERM}, {"sighup", SIGHUP}}};
  std::ranges::replace(text, ',', ';');
  std::vector<int> numbers;
  for (const std::string_view name : split(text, ';')) {
    if (trim(name).empty()) continue;
    const auto found =
        std::ranges::find(kSignals, to_lower(trim(name)), [](auto signal) { return signal.first; });
    if (found == kSignals.end())
      return fail_usage("-bsig takes SIGINT, SIGQUIT, SIGTERM and SIGHUP, not '{}'", name);
    numbers.push_back(found->second);
  }
  return numbers;
}

}  // namespace

Result<RoutePlan> plan_route(RouteArguments arguments) {
  HP_TRY(const Mode mode, find_mode(arguments.mode));
  RoutePlan plan{.calls_tool = mode.calls_tool, .far = mode.far, .emulator = mode.name == "android-emu"};
  if (mode.name == "client-server" && arguments.ipc_client.empty() && arguments.tcp_client.contains('/')) {
    plan.corrections.emplace_back("client-server has no -tcpc, so the path is taken for -ipcc");
    arguments.ipc_client = std::exchange(arguments.tcp_client, "");
  }
  HP_CHECK(check_flags(mode, arguments));
  plan.ipc_path = arguments.ipc_client + arguments.ipc_server;
  HP_TRY(plan.via, choose_via(mode, arguments));
  HP_CHECK(choose_address(mode, arguments, plan));
  plan.device = arguments.device;
  HP_TRY(plan.device_port, choose_device_port(arguments, plan));
  if (!arguments.command.empty() && plan.via != Via::direct)
    return fail_usage("-- COMMAND starts a runtime on this machine, so it cannot go with a device");

  // -1 is dotnet-dsrouter's word for none.
  if (!arguments.runtime_timeout.empty() && arguments.runtime_timeout != "-1") {
    const Result<int64_t> timeout_ns = parse_duration(arguments.runtime_timeout);
    if (!timeout_ns) return fail_usage("-rt: {}", timeout_ns.error().message);
    plan.timeout_ns = *timeout_ns;
  }
  HP_TRY(plan.verbosity, parse_verbosity(arguments.verbose));
  HP_TRY(plan.blocked_signals, parse_signals(arguments.block_signals));
  return plan;
}

}  // namespace hotprobe::device

#include "device/route_ends.h"

#include <unistd.h>

#include "base/environment.h"
#include "device/dialler.h"
#include "device/runtime_listener.h"
#include "device/usbmux.h"

namespace hotprobe::device {
namespace {

using Far = RoutePlan::Far;
using Via = RoutePlan::Via;

constexpr int64_t kConnectTimeoutNs = 10 * kSecond;

Result<> listen_for_runtimes(FarEnd& end, const RoutePlan& plan, const Observer& observer) {
  HP_TRY(TcpListener listener, end.android ? end.android->listen_behind(plan.device_port, plan.address.tcp)
                                           : listen_tcp(plan.address.tcp));
  end.address = listener.address.text();
  if (!listener.loopback) {
    observer.warning(
        end.address +
        " is open beyond this machine, and the link has no authentication or encryption: anyone who "
        "reaches it can pose as the app, and anyone on the way can read and change what passes");
  }
  if (!end.android) end.in_app = listener.address;
  if (end.in_app.host == "*" || end.in_app.host == "0.0.0.0" || end.in_app.host == "::")
    end.in_app.host = "127.0.0.1";
  if (plan.emulator && !end.android) end.in_app.host = "10.0.2.2";

  RuntimeListener::Options options;
  if (plan.far == Far::websocket) {
    options.websocket_path = plan.address.path;
    end.address = WebSocketAddress{listener.address, plan.address.path}.text();
  }
  end.side = std::make_unique<RuntimeListener>(std::move(listener.socket), std::move(options), observer);
  return {};
}

Result<> dial_runtimes(FarEnd& end, const RoutePlan& plan, const Observer& observer) {
  Dialler::Dial dial;
  if (plan.via == Via::usbmux) {
    HP_TRY(const IosDevice found, find_ios_device(plan.device));
    observer.step("Using iOS device " + found.udid);
    end.udid = found.udid;
    end.address = fmt::format("port {} of device {}", plan.device_port, found.udid);
    dial = [udid = found.udid, port = plan.device_port] { return connect_to_ios_device(udid, port); };
  } else {
    HP_TRY(const TcpAddress address,
           end.android ? end.android->forward_to(plan.device_port, plan.address.tcp) : plan.address.tcp);
    if (!end.android) end.in_app = address;
    end.address = address.text();
    dial = [address] { return connect_tcp(address, Deadline::after(kConnectTimeoutNs)); };
  }
  const bool patient = plan.timeout_ns && !plan.calls_tool;
  end.side = std::make_unique<Dialler>(end.address, std::move(dial), patient, observer);
  return {};
}

}  // namespace

Result<std::vector<UnixListener>> listen_for_tools(const RoutePlan& plan) {
  std::vector<std::string> paths;
  if (plan.ipc_path.empty()) {
    std::string folder = temporary_folder();
    if (!folder.ends_with('/')) folder += '/';
    // Microsoft's tools list only the first name. They use the second if it is no older, and only then does
    // dotnet-gcdump take events whose pid is not ours.
    for (const char* kind : {"", "dsrouter-"})
      paths.push_back(
          fmt::format("{}dotnet-diagnostic-{}{}-{}-socket", folder, kind, getpid(), unix_ns() / kSecond));
  } else if (!plan.calls_tool) {
    paths.push_back(plan.ipc_path);
  }
  std::vector<UnixListener> listeners;
  for (const std::string& path : paths) {
    HP_TRY(UnixListener listener, UnixListener::create(path));
    listeners.push_back(std::move(listener));
  }
  return listeners;
}

Result<FarEnd> FarEnd::open(const RoutePlan& plan, const Observer& observer) {
  FarEnd end{.in_app = {.port = plan.device_port}};
  if (plan.via == Via::adb) {
    HP_TRY(const Adb adb, Adb::open(plan.device, observer));
    observer.step("Using Android device " + adb.serial());
    HP_TRY(end.android, AndroidChanges::begin(adb, observer));
  }
  HP_CHECK(plan.far == Far::tcp_client ? dial_runtimes(end, plan, observer)
                                       : listen_for_runtimes(end, plan, observer));
  return end;
}

std::string FarEnd::why_lost(const RoutePlan& plan) const {
  // The streams of a device close a moment before it is listed as gone.
  for (int look = 0; look < 3 && plan.via != Via::direct; ++look, sleep_ns(kTickNs)) {
    if (android) {
      if (const Result<> present = android->adb().check_present(); !present) return present.error().message;
    } else if (const auto present = check_ios_device_present(udid); !present) {
      return present.error().message;
    }
  }
  if (plan.far != Far::tcp_client) return "the app has exited, or its connection broke";
  return fmt::format("the app has exited, or is not what listens at {} with DOTNET_DiagnosticPorts={}",
                     address, diagnostic_ports(plan, false));
}

std::string FarEnd::diagnostic_ports(const RoutePlan& plan, bool suspend) const {
  const std::string place =
      plan.far == Far::websocket ? WebSocketAddress{in_app, plan.address.path}.text() : in_app.text();
  return fmt::format("{},{},{}", place, suspend ? "suspend" : "nosuspend",
                     plan.far == Far::tcp_client ? "listen" : "connect");
}

}  // namespace hotprobe::device

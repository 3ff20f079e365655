#include "device/usbmux.h"

#include "base/environment.h"
#include "device/sockets.h"

namespace hotprobe::device {
namespace {

constexpr int64_t kUsbmuxTimeoutNs = 10 * kSecond;

Result<Fd> connect_to_address(const std::string& address) {
  if (address.empty()) return connect_unix("/var/run/usbmuxd");
  if (address.starts_with("UNIX:")) return connect_unix(address.substr(5));
  const auto tcp = parse_tcp_address(address);
  if (!tcp) return wrap(tcp.error(), "USBMUXD_SOCKET_ADDRESS");
  return connect_tcp(*tcp, Deadline::after(kUsbmuxTimeoutNs));
}

Result<Fd> connect_to_daemon() {
  auto socket = connect_to_address(environment_variable("USBMUXD_SOCKET_ADDRESS"));
  if (socket) return socket;
  return fail_with_fix("usbmuxd cannot be reached: " + socket.error().message,
                       "plug an iOS device in; on Linux, first install usbmuxd, which then starts by itself");
}

Result<std::string> ask_daemon(const Fd& socket, std::string_view message) {
  const Deadline deadline = Deadline::after(kUsbmuxTimeoutNs);
  HP_CHECK(send_all(socket.get(), message, deadline));
  const auto header = receive_exactly(socket.get(), kUsbmuxHeaderBytes, deadline);
  if (!header) return wrap(header.error(), "usbmuxd");
  HP_TRY(const size_t size, parse_usbmux_header(*header));
  return receive_exactly(socket.get(), size, deadline);
}

}  // namespace

Result<IosDevice> find_ios_device(std::string_view name) {
  HP_TRY(const Fd socket, connect_to_daemon());
  HP_TRY(const std::string reply, ask_daemon(socket, encode_list_devices()));
  HP_TRY(std::vector<IosDevice> devices, parse_ios_devices(reply));
  return choose_ios_device(std::move(devices), name);
}

Result<IosDevice> check_ios_device_present(const std::string& udid) {
  // On Linux the daemon exits with its last device.
  const auto device = find_ios_device(udid);
  return device ? device : wrap(device.error(), fmt::format("device {} was unplugged", udid));
}

Result<Fd> connect_to_ios_device(const std::string& udid, uint16_t port) {
  HP_TRY(const IosDevice device, check_ios_device_present(udid));
  HP_TRY(Fd socket, connect_to_daemon());
  HP_TRY(const std::string reply, ask_daemon(socket, encode_connect(device.id, port)));
  HP_TRY(const UsbmuxResult result, parse_usbmux_result(reply));
  if (result == UsbmuxResult::ok) return socket;
  if (result == UsbmuxResult::no_device) return fail("device {} was unplugged", udid);
  if (result != UsbmuxResult::refused)
    return fail("usbmuxd answered with error {}", std::to_underlying(result));
  return Failure(Error{.message = fmt::format("nothing listens on port {} of device {}", port, udid),
                       .error_number = ECONNREFUSED});
}

}  // namespace hotprobe::device

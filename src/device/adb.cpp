#include "device/adb.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/text.h"
#include "device/sockets.h"

namespace hotprobe::device {
namespace {

constexpr int64_t kServerTimeoutNs = 10 * kSecond;
constexpr int64_t kShellTimeoutNs = 30 * kSecond;
constexpr size_t kLongestShellOutput = 16 << 20;

// The variables are adb's own.
Result<TcpAddress> server_address() {
  if (const std::string socket = environment_variable("ADB_SERVER_SOCKET"); !socket.empty()) {
    if (!socket.starts_with("tcp:")) return fail("ADB_SERVER_SOCKET must be tcp:PORT or tcp:HOST:PORT");
    const auto address = parse_tcp_address(socket.substr(4));
    return address ? address : wrap(address.error(), "ADB_SERVER_SOCKET");
  }
  const std::string port = environment_variable("ANDROID_ADB_SERVER_PORT");
  const auto address = parse_tcp_address(port.empty() ? "5037" : port);
  return address ? address : wrap(address.error(), "ANDROID_ADB_SERVER_PORT");
}

std::string adb_program() {
  const std::string home = environment_variable("HOME");
  for (const std::string& sdk :
       {environment_variable("ANDROID_SDK_ROOT"), environment_variable("ANDROID_HOME"), home + "/Android/Sdk",
        home + "/Library/Android/sdk", home + "/Library/Developer/Xamarin/android-sdk-macosx"}) {
    std::string path = sdk + "/platform-tools/adb";
    if (!sdk.empty() && access(path.c_str(), X_OK) == 0) return path;
  }
  return "adb";
}

Result<> start_server(const Observer& observer) {
  const Fd nowhere(open("/dev/null", O_RDWR | O_CLOEXEC));
  auto adb = ChildProcess::start({adb_program(), "start-server"},
                                 {.ending = {SIGTERM}, .streams = std::vector(3, nowhere.get())});
  if (!adb) {
    return fail_with_fix("no adb server runs, and the adb program was not found",
                         "install Android's platform-tools, and put adb on PATH or set ANDROID_SDK_ROOT");
  }
  observer.step("Starting the adb server");
  if (adb->exit_status(kShellTimeoutNs) != 0)
    return fail_with_fix("the adb server did not start", "run `adb start-server` to see why");
  return {};
}

Result<std::string> receive_text(const Fd& socket, Deadline deadline) {
  HP_TRY(const std::string digits, receive_exactly(socket.get(), 4, deadline));
  HP_TRY(const size_t length, parse_adb_length(digits));
  return receive_exactly(socket.get(), length, deadline);
}

Result<> receive_okay(const Fd& socket, Deadline deadline) {
  const auto status = receive_exactly(socket.get(), 4, deadline);
  if (!status) return wrap(status.error(), "adb");
  if (*status == "OKAY") return {};
  if (*status != "FAIL") return fail("the answer is not in adb's protocol");
  return fail("adb says: {}", receive_text(socket, deadline).value_or("nothing"));
}

Result<> request(const Fd& socket, std::string_view service) {
  const Deadline deadline = Deadline::after(kServerTimeoutNs);
  HP_TRY(const std::string bytes, encode_adb_request(service));
  HP_CHECK(send_all(socket.get(), bytes, deadline));
  return receive_okay(socket, deadline);
}

Result<Fd> server_service(const TcpAddress& server, std::string_view service) {
  HP_TRY(Fd socket, connect_tcp(server, Deadline::after(kServerTimeoutNs)));
  HP_CHECK(request(socket, service));
  return socket;
}

Result<std::vector<AndroidDevice>> list_devices(const TcpAddress& server) {
  HP_TRY(const Fd socket, server_service(server, "host:devices"));
  HP_TRY(const std::string text, receive_text(socket, Deadline::after(kServerTimeoutNs)));
  return parse_device_list(text);
}

}  // namespace

Result<Adb> Adb::open(const std::string& serial, const Observer& observer) {
  HP_TRY(const TcpAddress server, server_address());
  auto devices = list_devices(server);
  if (!devices && devices.error().error_number == ECONNREFUSED) {
    HP_CHECK(start_server(observer));
    devices = list_devices(server);
  }
  if (!devices) return wrap(devices.error(), "cannot use the adb server at " + server.text());
  HP_TRY(std::string chosen,
         choose_android_device(*devices, serial.empty() ? environment_variable("ANDROID_SERIAL") : serial));
  return Adb(server, std::move(chosen));
}

Result<> Adb::check_present() const {
  const auto devices = list_devices(server_);
  if (!devices) return wrap(devices.error(), "the adb server has gone");
  if (!choose_android_device(*devices, serial_))
    return fail("device {} was unplugged or went offline", serial_);
  return {};
}

Result<Fd> Adb::device_service(const std::string& service) const {
  auto socket = server_service(server_, "host:transport:" + serial_);
  if (!socket) HP_CHECK(check_present());
  if (socket) HP_CHECK(request(*socket, service));
  return socket;
}

Result<std::string> Adb::shell(const std::string& command) const {
  HP_TRY(const Fd socket, device_service("shell:" + command));
  const Deadline deadline = Deadline::after(kShellTimeoutNs);
  std::string output;
  do {
    if (!wait_readable(socket.get(), deadline) || deadline.passed())
      return fail("device {} did not finish `{}` in {}", serial_, command, format_duration(kShellTimeoutNs));
    if (output.size() > kLongestShellOutput)
      return fail("`{}` printed more than {}", command, format_bytes(kLongestShellOutput));
  } while (receive_some(socket.get(), output, 64 << 10));
  // This service has no exit status, and a pulled cable looks like a command that printed nothing.
  if (output.empty()) HP_CHECK(check_present());
  return std::string(trim(output));
}

Result<std::string> Adb::property(const std::string& name) const {
  return shell("getprop " + shell_word(name));
}

Result<> Adb::set_property(const std::string& name, const std::string& value) const {
  HP_TRY(const std::string complaint,
         shell(fmt::format("setprop {} {}", shell_word(name), shell_word(value))));
  HP_TRY(const std::string now, property(name));
  if (now != value) return fail("device {} did not set {}: {}", serial_, name, complaint.substr(0, 300));
  return {};
}

Result<Fd> Adb::connect(uint16_t port) const {
  return device_service(fmt::format("tcp:{}", port));
}

Result<std::vector<PortForward>> Adb::forwards(Direction direction) const {
  HP_TRY(const Fd socket, direction == Direction::reverse ? device_service("reverse:list-forward")
                                                          : server_service(server_, "host:list-forward"));
  HP_TRY(const std::string text, receive_text(socket, Deadline::after(kServerTimeoutNs)));
  std::vector<PortForward> found = parse_forward_list(text);
  if (direction == Direction::forward)
    std::erase_if(found, [&](const PortForward& forward) { return forward.serial != serial_; });
  return found;
}

// The first OKAY is for reaching the service, and the second for the change.
Result<> Adb::change_forward(Direction direction, const std::string& change) const {
  HP_TRY(const Fd socket, direction == Direction::reverse
                              ? device_service("reverse:" + change)
                              : server_service(server_, fmt::format("host-serial:{}:{}", serial_, change)));
  return receive_okay(socket, Deadline::after(kServerTimeoutNs));
}

Result<> Adb::add_forward(Direction direction, uint16_t from, uint16_t to) const {
  return change_forward(direction, fmt::format("forward:norebind:tcp:{};tcp:{}", from, to));
}

Result<> Adb::remove_forward(Direction direction, uint16_t from) const {
  return change_forward(direction, fmt::format("killforward:tcp:{}", from));
}

}  // namespace hotprobe::device

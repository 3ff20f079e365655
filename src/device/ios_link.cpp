#include "device/dialler.h"
#include "device/link.h"
#include "device/usbmux.h"

namespace hotprobe::device {
namespace {

constexpr int64_t kIosTimeoutNs = 5 * kSecond;

class IosLink : public dotnet::ipc::Endpoint {
 public:
  IosLink(std::string udid, uint16_t port) : udid_(std::move(udid)), port_(port) {}

  Result<Fd> connect(Deadline deadline) override {
    return udid_.empty() ? connect_tcp({.port = port_}, deadline) : connect_to_ios_device(udid_, port_);
  }

  std::string name() const override { return "the app on " + place(); }
  std::string place() const { return udid_.empty() ? "the simulator" : "device " + udid_; }

  Result<> check_present() const {
    if (!udid_.empty()) HP_CHECK(check_ios_device_present(udid_));
    return {};
  }

  std::string why_lost() override {
    sleep_ns(kTickNs);  // the streams of a device close a moment before it is listed as gone
    const Result<> present = check_present();
    return present ? "the app exited, or iOS ended it" : present.error().message;
  }

 private:
  std::string udid_;
  uint16_t port_;
};

}  // namespace

std::string ios_build_fix(uint16_t port, bool suspend) {
  return fmt::format(
      "start the app and keep it in the foreground; build it with -p:EnableDiagnostics=true "
      "-p:DiagnosticPort={0} "
      "-p:DiagnosticListenMode=listen -p:DiagnosticSuspend={1}, which sets "
      "DOTNET_DiagnosticPorts=127.0.0.1:{0},{2},listen",
      port, suspend, suspend ? "suspend" : "nosuspend");
}

Result<Link> link_to_ios(const std::string& udid, const LinkOptions& options, const Observer& observer) {
  auto link = std::make_shared<IosLink>(udid, options.device_port);
  const std::string port = fmt::format("port {} of {}", options.device_port, link->place());
  Dialler dialler(port, [&] { return link->connect(Deadline::after(kIosTimeoutNs)); }, false,
                  {.cancelled = observer.cancelled});
  if (options.startup)
    observer.step("hotprobe cannot start an iOS app: start one that is built with -p:DiagnosticSuspend=true");
  observer.step("Connecting to " + port);

  const Deadline deadline = Deadline::after(options.timeout_ns);
  for (std::string told;; sleep_ns(kTickNs)) {
    Result<Advertisement> runtime = dialler.identify(Deadline::after(kIosTimeoutNs));
    if (runtime) {
      observer.step(fmt::format("Connected to {}, pid {}", link->name(), runtime->pid));
      return link;
    }
    if (observer.cancelled()) return fail("stopped before {} had answered", link->name());
    HP_CHECK(link->check_present());
    Error& cause = runtime.error();
    if (cause.error_number == ECONNREFUSED) {
      cause.message = fmt::format(
          "nothing listens on {}: the app is not running, or was not built with diagnostics to listen there",
          port);
    }
    cause.fix = ios_build_fix(options.device_port, options.startup);
    if (deadline.passed()) return Failure(cause);
    if (std::exchange(told, cause.message) != cause.message)
      observer.step(fmt::format("Waiting: {}. Fix: {}", cause.message, cause.fix));
  }
}

}  // namespace hotprobe::device

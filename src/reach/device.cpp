#include "reach/device.h"

#include "base/messages.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "device/usbmux.h"

namespace hotprobe::reach {
namespace {

Result<device::Link> open_android(const Target& target, const device::LinkOptions& options,
                                  const device::Observer& observer) {
  HP_TRY(const std::string package, android_package(target.name));
  HP_TRY(const device::Adb adb, device::Adb::open(target.device.serial, observer));
  observer.step("Using Android device " + adb.serial());
  HP_TRY(auto changes, device::AndroidChanges::begin(adb, observer));
  const device::AndroidApp app(adb, package);
  HP_TRY(const device::AppBuild build, app.build());
  HP_CHECK(build.check(package));
  return device::link_to_android(std::move(changes), app, build, options, observer);
}

// For an app that a killed run has started suspended. Linking to it also puts the device back.
void resume_android(const Target& target, device::LinkOptions options) {
  sleep_ns(200 * kMillisecond);  // until the killed run's locks and ports are free
  options.startup = false;
  options.timeout_ns = 15 * kSecond;
  if (const auto link = open_android(target, options, {}))
    std::ignore = dotnet::ipc::resume(**link, answer_deadline());
}

Result<device::Link> open_ios(const Target& target, const device::LinkOptions& options) {
  if (!target.device.serial.empty()) return fail_usage("--device is for Android; write ios/UDID instead");
  HP_TRY(const std::string udid, ios_udid(target.name));
  return device::link_to_ios(udid, options, printing_observer());
}

}  // namespace

device::LinkOptions link_options(const DeviceChoice& choice, int64_t default_timeout_ns) {
  device::LinkOptions options{.timeout_ns = choice.timeout_ns.value_or(default_timeout_ns)};
  if (choice.port != 0) options.device_port = static_cast<uint16_t>(choice.port);
  return options;
}

Result<std::string> android_package(const std::string& target) {
  const std::string_view package = trim(std::string_view(target).substr(target.find('/') + 1));
  if (!device::is_package_name(package))
    return fail_usage("'{}' is not a package name such as android/com.company.app", package.substr(0, 300));
  return std::string(package);
}

Result<std::string> ios_udid(const std::string& target) {
  const std::string name = to_lower(trim(std::string_view(target).substr(target.find('/') + 1)));
  if (name.empty()) return fail_usage("name a device: ios/UDID, ios/device for the only one, or ios/sim");
  if (name == "sim" || name == "simulator") return "";
  HP_TRY(const device::IosDevice found, device::find_ios_device(name == "device" ? "" : name));
  return found.udid;
}

device::Observer printing_observer() {
  return {.step = print_notice, .warning = print_warning, .cancelled = stop_requested};
}

Result<Connection> open_device_target(const Target& target) {
  device::LinkOptions options = link_options(target.device, 60 * kSecond);
  if (!target.router.empty()) {
    HP_TRY(const device::RoutePlan plan,
           device::plan_route(
               {.mode = target.router, .device = target.device.serial, .device_port = target.device.port}));
    HP_TRY(device::Link link, device::link_by_route(plan, options.timeout_ns, printing_observer()));
    return Connection{.endpoint = std::move(link)};
  }
  options.startup = target.startup;
  const bool is_android = target.name.starts_with("android/");
  std::shared_ptr<Watchdog> watchdog;
  if (is_android && options.startup) {
    HP_TRY(watchdog, Watchdog::start([&](std::string_view) { resume_android(target, options); }));
  }
  HP_TRY(device::Link link,
         is_android ? open_android(target, options, printing_observer()) : open_ios(target, options));
  return Connection{.link = watchdog, .endpoint = std::move(link)};
}

}  // namespace hotprobe::reach

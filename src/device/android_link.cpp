#include <algorithm>
#include <tuple>

#include "device/dialler.h"
#include "device/link.h"
#include "device/router.h"
#include "device/runtime_listener.h"

namespace hotprobe::device {
namespace {

namespace ipc = dotnet::ipc;

// MonoVM's start-up code copies it to DOTNET_DiagnosticPorts. CoreCLR has only what was built in.
const char* const kPortProperty = "debug.mono.profile";
constexpr int64_t kAndroidTimeoutNs = 5 * kSecond;

Result<bool> is_process_of(const AndroidApp& app, const Advertisement& runtime) {
  HP_TRY(const std::vector<uint64_t> pids, app.pids());
  return std::ranges::find(pids, runtime.pid) != pids.end();
}

class AndroidLink : public ipc::Endpoint {
 public:
  AndroidLink(std::unique_ptr<AndroidChanges> changes, AndroidApp app, const AppBuild& build,
              const LinkOptions& options, Observer observer)
      : changes_(std::move(changes)),
        app_(std::move(app)),
        build_(build),
        options_(options),
        observer_(std::move(observer)) {}

  ~AndroidLink() override {
    // Whatever went wrong, an app that we suspended must not stay so.
    if (suspended_) std::ignore = ipc::resume(*this, Deadline::after(kAndroidTimeoutNs));
    // The forward must go while we still listen; see AndroidChanges::listen_behind.
    if (side_ && !router_) side_->settle();
    router_.reset();
    changes_.reset();
  }

  Result<> open() {
    HP_TRY(const std::string folder, state_folder());
    const std::string shared_path = folder + "/" + file_tag(app_.adb().serial() + "/" + app_.package());
    if (connect_unix(shared_path)) return join(shared_path);

    HP_CHECK(reach());
    changes_->restore_properties();
    if (changes_->found_leftovers() && !options_.startup)
      std::ignore = ipc::resume(*this, Deadline::after(kAndroidTimeoutNs));
    share(shared_path);
    return {};
  }

  Result<Fd> connect(Deadline deadline) override {
    for (;;) {
      Result<RuntimeConnection> connection = side_->connect(std::nullopt);
      if (connection) {
        lease_ = connection->lease;
        return std::move(connection->socket);
      }
      if (connection.error().error_number != EAGAIN || !is_there()) return fail("{}", why_lost());
      if (deadline.passed()) {
        if (const auto loss = known_loss()) return fail("{}", *loss);
        return explain(Error{.error_number = ETIMEDOUT});
      }
    }
  }

  std::string name() const override { return app_.package(); }

  std::string why_lost() override {
    // The streams of a device close a moment before adb lists it as gone.
    for (int look = 0; look < 5; ++look, sleep_ns(kTickNs)) {
      if (auto loss = known_loss()) return std::move(*loss);
    }
    return joined_ ? "the other hotprobe, whose link this one shared, has ended"
                   : "the link to " + name() + " was closed";
  }

 private:
  bool is_there() { return side_ && side_->identify(Deadline::after(kAndroidTimeoutNs)); }

  std::optional<std::string> known_loss() const {
    const Result<bool> runs = is_process_of(app_, runtime_);
    if (!runs) return runs.error().message;
    return *runs ? std::nullopt : std::optional(name() + " exited or was killed");
  }

  // Our own lines say what happens.
  Observer quiet() const { return {.warning = observer_.warning, .cancelled = observer_.cancelled}; }

  // An app connects to one port, so a second hotprobe goes through the first.
  Result<> join(const std::string& path) {
    if (options_.startup) return fail("another hotprobe works on {}, so it cannot be restarted", name());
    observer_.step("Sharing the link of another hotprobe that works on " + name());
    side_ = std::make_unique<Dialler>(
        "the other hotprobe", [path] { return connect_unix(path); }, false, quiet());
    HP_TRY(runtime_, side_->identify(Deadline::after(options_.timeout_ns)));
    joined_ = true;
    return {};
  }

  void share(const std::string& path) {
    auto listener = UnixListener::create(path);
    if (!listener) return observer_.detail(listener.error().message);
    shared_.emplace(std::move(*listener));
    router_.emplace(
        *side_, Router::Options{.listeners = {shared_->socket()}, .why_lost = [this] { return why_lost(); }},
        Observer{.step = observer_.step});
  }

  Result<> reach() {
    std::string activity;
    if (options_.startup) {
      HP_TRY(activity, app_.launcher_activity());
    }
    // One that was built to listen does so again after a restart, unless it reads our property.
    HP_TRY(const bool listens, dial_if_it_listens());
    if (listens && !options_.startup) return {};
    if (!listens) HP_CHECK(check_port_is_free());
    if (options_.startup) {
      observer_.step("Stopping the app: adb shell am force-stop " + name());
      HP_CHECK(app_.stop());
    }
    if (!listens || build_.runtime != AppBuild::Runtime::coreclr) {
      HP_CHECK(changes_->set_property(kPortProperty, fmt::format("127.0.0.1:{},{},{}", options_.device_port,
                                                                 options_.startup ? "suspend" : "nosuspend",
                                                                 listens ? "listen" : "connect")));
    }
    if (!listens) HP_CHECK(listen());
    if (options_.startup) {
      if (build_.runtime == AppBuild::Runtime::coreclr) {
        observer_.warning(
            "CoreCLR ignores that property: the trace has all of the start-up only if the app was "
            "built with -p:DiagnosticSuspend=true");
      }
      observer_.step("Starting the app: adb shell am start -n " + activity);
      suspended_ = true;
      HP_CHECK(app_.start(activity));
    }
    return await_app();
  }

  Result<bool> dial_if_it_listens() {
    HP_TRY(const auto reverses, app_.adb().forwards(Direction::reverse));
    if (std::ranges::find(reverses, options_.device_port, &PortForward::from) != reverses.end()) return false;
    auto dialler = std::make_unique<Dialler>(
        fmt::format("port {} of the device", options_.device_port),
        [adb = app_.adb(), port = options_.device_port] { return adb.connect(port); }, false, quiet());
    const Result<Advertisement> runtime = dialler->identify(Deadline::after(kAndroidTimeoutNs));
    if (!runtime) return false;
    HP_TRY(const bool ours, is_process_of(app_, *runtime));
    if (!ours) {
      return fail_with_fix(fmt::format("another app, pid {}, listens on port {} of the device", runtime->pid,
                                       options_.device_port),
                           "stop that app, or give --device-port");
    }
    observer_.step(fmt::format("{} listens on port {} of the device", name(), options_.device_port));
    runtime_ = *runtime;
    side_ = std::move(dialler);
    return true;
  }

  // A run that cannot have the port must fail before it stops the app or touches the property.
  Result<> check_port_is_free() {
    HP_TRY(const auto reverses, app_.adb().forwards(Direction::reverse));
    if (std::ranges::find(reverses, options_.device_port, &PortForward::from) == reverses.end()) return {};
    // With a forward in place, this changes nothing on the device.
    HP_CHECK(changes_->listen_behind(options_.device_port, TcpAddress()));
    return {};
  }

  Result<> listen() {
    // An emulator's app may have been built for 10.0.2.2, which leads to the same port here without adb.
    TcpAddress host;
    HP_TRY(const auto reverses, app_.adb().forwards(Direction::reverse));
    if (app_.adb().is_emulator() && reverses.empty() && listen_tcp({.port = options_.device_port}))
      host.port = options_.device_port;
    HP_TRY(TcpListener listener, changes_->listen_behind(options_.device_port, host));

    // Every app that is built with diagnostics calls this port. We keep to the first runtime of ours.
    const auto is_wanted = [app = app_, found = false](const Advertisement& runtime) mutable -> Result<bool> {
      if (found) return false;
      HP_TRY(found, is_process_of(app, runtime));
      return found;
    };
    side_ = std::make_unique<RuntimeListener>(std::move(listener.socket),
                                              RuntimeListener::Options{.is_wanted = is_wanted}, quiet());
    return {};
  }

  // What is in the way, while the app has not connected.
  Result<Error> obstacle() const {
    HP_TRY(const std::vector<uint64_t> pids, app_.pids());
    if (pids.empty() && options_.startup)
      return Error{name() + " ended as it started", "`adb logcat` shows why"};
    if (pids.empty()) return Error{name() + " is not running", "start it on the device, or add --startup"};
    if (build_.mono_diagnostics && !options_.startup) {
      return Error{fmt::format("{} runs, but was not started with diagnostics on port {}", name(),
                               options_.device_port),
                   "restart it while hotprobe waits, or add --startup; a build with -p:DiagnosticPort=" +
                       std::to_string(options_.device_port) + " needs no restart"};
    }
    return Error{
        fmt::format("{} runs, but does not connect to port {}: it was not built with diagnostics, or for "
                    "another port",
                    name(), options_.device_port),
        std::string(kAndroidBuildFix) + "; or give --device-port"};
  }

  Result<> await_app() {
    observer_.step(fmt::format("Waiting for {} to connect", name()));
    const Deadline deadline = Deadline::after(options_.timeout_ns);
    Deadline next_look = Deadline::after(options_.startup ? 10 * kSecond : 2 * kSecond);
    // After Ctrl-C an app that we have started suspended still has to be met, to be resumed.
    std::optional<Deadline> grace;
    std::string told;
    for (;; sleep_ns(kTickNs / 5)) {
      if (const Result<Advertisement> runtime = side_->identify(Deadline::after(kAndroidTimeoutNs))) {
        runtime_ = *runtime;
        observer_.step(fmt::format("Connected to {}, pid {}", name(), runtime_.pid));
        return {};
      }
      if (observer_.cancelled() && !grace) grace = Deadline::after(suspended_ ? 10 * kSecond : 0);
      if (grace && grace->passed())
        return give_up(Error{fmt::format("stopped before {} had connected", name())});
      if (!next_look.passed() && !deadline.passed()) continue;
      HP_TRY(const Error cause, obstacle());
      if (deadline.passed()) return give_up(cause);
      if (std::exchange(told, cause.message) != cause.message)
        observer_.step(fmt::format("Still waiting: {}. Fix: {}", cause.message, cause.fix));
      next_look = Deadline::after(2 * kSecond);
    }
  }

  Failure give_up(const Error& cause) const {
    // It would come to a halt at our port, and wait there for ever.
    if (suspended_ && build_.mono_diagnostics && app_.stop())
      observer_.step("Stopping the app, which would stay suspended: adb shell am force-stop " + name());
    return Failure(cause);
  }

  std::unique_ptr<AndroidChanges> changes_;
  AndroidApp app_;
  AppBuild build_;
  LinkOptions options_;
  Observer observer_;
  Advertisement runtime_;
  bool suspended_ = false;
  bool joined_ = false;
  std::unique_ptr<RuntimeSide> side_;
  std::shared_ptr<void> lease_;  // a runtime that is busy for long has not left
  std::optional<UnixListener> shared_;
  std::optional<Router> router_;
};

}  // namespace

Result<Link> link_to_android(std::unique_ptr<AndroidChanges> changes, const AndroidApp& app,
                             const AppBuild& build, const LinkOptions& options, const Observer& observer) {
  auto link = std::make_shared<AndroidLink>(std::move(changes), app, build, options, observer);
  HP_CHECK(link->open());
  return link;
}

}  // namespace hotprobe::device

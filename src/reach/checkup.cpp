#include "reach/checkup.h"

#include <algorithm>

#include "capture/checkup.h"
#include "capture/find.h"
#include "device/link.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/nettrace/reader.h"
#include "profile/shared_names.h"
#include "reach/connection.h"
#include "reach/device.h"

namespace hotprobe::reach {
namespace {

namespace ipc = dotnet::ipc;
using Status = runtime::Check::Status;

constexpr int64_t kDeviceConnectTimeoutNs = 5 * kSecond;
constexpr const char* kCountersProvider = "System.Runtime";

class Checks {
 public:
  // Notes a failure, and passes the result on.
  template <typename T>
  Result<T> need(const char* name, Result<T> result) {
    if (!result) checkup.checks.push_back({name, Status::failed, result.error().message, result.error().fix});
    return result;
  }
  void pass(const char* name, std::string detail) {
    checkup.checks.push_back({name, Status::ok, std::move(detail)});
  }
  void warn(const char* name, std::string detail, std::string fix) {
    checkup.checks.push_back({name, Status::warning, std::move(detail), std::move(fix)});
  }

  runtime::Checkup checkup;
};

struct CounterSighting : dotnet::nettrace::Handler {
  void on_event(const dotnet::nettrace::Event& event) override {
    seen = seen || event.type->provider == kCountersProvider;
  }
  bool seen = false;
};

// A trimmed app accepts the session, and then says nothing.
Result<bool> sends_counters(ipc::Endpoint& endpoint, int64_t timeout_ns) {
  const ipc::TracingRequest request{
      .buffer_mb = 1, .providers = {{.name = kCountersProvider, .arguments = "EventCounterIntervalSec=1"}}};
  HP_TRY(auto session, dotnet::eventpipe::Session::start(endpoint, request, answer_deadline()));
  CounterSighting sighting;
  dotnet::nettrace::Reader reader(sighting);
  const Deadline deadline = Deadline::after(timeout_ns);
  HP_TRY(const auto ending,
         session.run([&](std::string_view bytes) { return reader.push(bytes); },
                     [&] { return sighting.seen || deadline.passed() || stop_requested(); }));
  if (sighting.seen) return true;
  if (ending != dotnet::eventpipe::Ending::stopped) return fail("{}", describe(ending, endpoint));
  if (stop_requested()) return fail("stopped before a counter had come");
  return false;
}

Result<> check_runtime(Checks& checks, Result<device::Link> reached, int64_t timeout_ns) {
  HP_TRY(const device::Link link, checks.need("diagnostics", std::move(reached)));
  HP_TRY(const ipc::ProcessInfo info,
         checks.need("diagnostics", ipc::query_process(*link, answer_deadline())));
  checks.pass("diagnostics",
              fmt::format(".NET {} answers, on {} {}", info.version, info.os, info.architecture));
  checks.checkup.engine = profile::kEventsEngine;
  checks.checkup.outlook = "work, through EventPipe";

  const int64_t wait_ns = std::max(timeout_ns, kDeviceConnectTimeoutNs);
  HP_TRY(const bool counters, checks.need("EventSource", sends_counters(*link, wait_ns)));
  if (counters) {
    checks.pass("EventSource", "counters arrive");
  } else {
    checks.warn("EventSource",
                fmt::format("no counter came in {}: EventSource support is trimmed, unless the app is still "
                            "suspended. Counters and the app's own events will be empty",
                            format_duration(wait_ns)),
                "build it with -p:EventSourceSupport=true, and for meters -p:MetricsSupport=true");
  }
  return {};
}

void note_build(Checks& checks, const device::AppBuild& build) {
  using enum device::AppBuild::Runtime;
  if (build.runtime == mono) checks.pass("build", "MonoVM, with its diagnostics component");
  if (build.runtime == coreclr) checks.pass("build", "CoreCLR, which always has diagnostics");
  if (build.runtime == other)
    checks.warn("build", "its APK holds neither MonoVM nor CoreCLR",
                "check that this is the .NET app's package");
}

Result<> check_running(const device::AndroidApp& app, Checks& checks) {
  HP_TRY(const std::vector<uint64_t> pids, app.pids());
  if (pids.empty())
    return fail_with_fix(app.package() + " is not running",
                         "start it on the device, or record with --startup");
  checks.pass("running", fmt::format("pid {}", pids.front()));
  return {};
}

Result<> check_android(Checks& checks, const std::string& target, const std::string& serial,
                       const device::LinkOptions& options) {
  const device::Observer observer = printing_observer();
  HP_TRY(const std::string package, android_package(target));
  HP_TRY(const device::Adb adb, checks.need("device", device::Adb::open(serial, observer)));
  HP_TRY(auto changes, checks.need("device", device::AndroidChanges::begin(adb, observer)));
  checks.pass("device", adb.serial());

  const device::AndroidApp app(adb, package);
  HP_TRY(const device::AppBuild build, checks.need("installed", app.build()));
  checks.pass("installed", package);
  HP_CHECK(checks.need("build", build.check(package)));
  note_build(checks, build);
  HP_CHECK(checks.need("running", check_running(app, checks)));
  return check_runtime(checks, device::link_to_android(std::move(changes), app, build, options, observer),
                       options.timeout_ns);
}

Result<> check_ios(Checks& checks, const std::string& target, const device::LinkOptions& options) {
  HP_TRY(const std::string udid, checks.need("device", ios_udid(target)));
  checks.pass("device", udid.empty() ? "the simulator" : udid);
  return check_runtime(checks, device::link_to_ios(udid, options, printing_observer()), options.timeout_ns);
}

Result<runtime::Checkup> check_up_device(const Target& target) {
  const device::LinkOptions options = link_options(target.device, kDeviceConnectTimeoutNs);
  Checks checks;
  const Result<> checked = target.name.starts_with("android/")
                               ? check_android(checks, target.name, target.device.serial, options)
                               : check_ios(checks, target.name, options);
  if (!checked && checked.error().kind == ErrorKind::usage) return Failure(checked.error());
  return checks.checkup;
}

Result<> conclude(const runtime::Checkup& checkup, const Listener<CheckupRequest>& answer) {
  HP_CHECK(answer(checkup));
  const auto failed = std::ranges::count(checkup.checks, Status::failed, &runtime::Check::status);
  if (failed > 0) return fail("{} of {} checks failed", failed, checkup.checks.size());
  return {};
}

}  // namespace

Result<> serve(const Target& target, const CheckupRequest& /*request*/,
               const Listener<CheckupRequest>& answer) {
  if (target.is_device()) {
    HP_TRY(const runtime::Checkup checkup, check_up_device(target));
    return conclude(checkup, answer);
  }
  const Result<runtime::Subject> subject = capture::find_subject(target.drivers, target.name);
  if (!subject && subject.error().kind == ErrorKind::usage) return Failure(subject.error());
  const Result<> concluded = conclude(capture::check_up(subject), answer);
  return subject ? concluded : Failure(subject.error());
}

}  // namespace hotprobe::reach

#include "reach/route.h"

#include <unistd.h>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/child_process.h"
#include "base/stop_signals.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "device/route_ends.h"
#include "device/router.h"
#include "reach/device.h"
#include "views/page.h"

namespace hotprobe::reach {
namespace {

using device::FarEnd;
using device::RoutePlan;
using views::Page;
using views::print_result;
using views::Terminal;

constexpr std::string_view kPortsVariable = "DOTNET_DiagnosticPorts";

device::Observer observer_for(RoutePlan::Verbosity verbosity) {
  using enum RoutePlan::Verbosity;
  device::Observer observer = printing_observer();
  const device::Observer silent;
  if (verbosity >= details) observer.detail = observer.step;
  if (verbosity < steps) observer.step = silent.step;
  if (verbosity < warnings) observer.warning = silent.warning;
  return observer;
}

// How a tool names this route.
std::string tool_arguments(const RoutePlan& plan) {
  if (plan.ipc_path.empty()) return fmt::format("-p {}", getpid());
  return fmt::format("--diagnostic-port {}{}", plan.ipc_path, plan.calls_tool ? "" : ",connect");
}

Result<> print_json(const RoutePlan& plan, const FarEnd& far, const std::string& socket) {
  const nlohmann::ordered_json route{{"pid", getpid()},
                                     {"socket", socket},
                                     {"address", far.address},
                                     {"diagnostic_ports", far.diagnostic_ports(plan, false)}};
  return print_result(route.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

Result<> print_instructions(const RoutePlan& plan, const FarEnd& far, const std::string& socket) {
  Page page(Terminal{.colour = Terminal::of_stdout().colour});  // a wrapped command could not be copied
  for (const bool suspend : {false, true}) {
    page.heading(suspend ? "To trace its start-up, make it wait for the tool" : "Start the app with one of");
    page.line({fmt::format("{}={}", kPortsVariable, far.diagnostic_ports(plan, suspend))}, 2);
    if (plan.far == RoutePlan::Far::websocket) continue;
    page.line({fmt::format("dotnet build -t:Run -c Release -p:DiagnosticAddress={} -p:DiagnosticPort={} "
                           "-p:DiagnosticSuspend={} -p:DiagnosticListenMode={}",
                           far.in_app.host, far.in_app.port, suspend,
                           plan.far == RoutePlan::Far::tcp_client ? "listen" : "connect")},
              2);
  }
  page.heading("Then run a tool");
  page.line({"dotnet-trace collect " + tool_arguments(plan)}, 2);
  page.line(
      {fmt::format("hotprobe collect --diagnostic-port {}{}", socket, plan.calls_tool ? "" : ",connect")}, 2);
  return page.print();
}

// As with dotnet-dsrouter, a placeholder in the arguments takes the place of the variable.
Result<ChildProcess> start_app(std::vector<std::string> words, const std::string& ports, bool json) {
  const std::string placeholder = fmt::format("${{{}}}", kPortsVariable);
  std::vector<std::string> environment{fmt::format("{}={}", kPortsVariable, ports)};
  for (std::string& word : words) {
    for (size_t at = 0; (at = word.find(placeholder, at)) != std::string::npos; at += ports.size()) {
      word.replace(at, placeholder.size(), ports);
      environment.clear();
    }
  }
  return ChildProcess::start(words,
                             {.ending = {SIGTERM}, .keep_stdout_clean = json, .environment = environment});
}

// The command would wait for ever at the port of a router that was killed. So it ends, as with any router.
void end_app(std::string_view pid_text) {
  const auto pid = parse_number<pid_t>(pid_text);
  if (!pid || kill(*pid, SIGTERM) != 0) return;
  for (const Deadline end = Deadline::after(5 * kSecond); !end.passed(); sleep_ns(10 * kMillisecond)) {
    if (kill(*pid, 0) != 0) return;
  }
  kill(*pid, SIGKILL);
}

// Waits one tick for `q` on standard input.
class QuitKey {
 public:
  explicit QuitKey(bool listens) : listens_(listens) {}

  bool pressed() {
    // Reading the terminal from the background would stop us.
    if (!listens_ || (isatty(STDIN_FILENO) != 0 && tcgetpgrp(STDIN_FILENO) != getpgrp())) {
      sleep_ns(device::kTickNs);
      return false;
    }
    if (!wait_readable(STDIN_FILENO, Deadline::after(device::kTickNs))) return false;
    std::array<char, 256> typed{};
    const ssize_t size = read(STDIN_FILENO, typed.data(), typed.size());
    listens_ = size > 0 || (size < 0 && errno == EINTR);
    return size > 0 && to_lower(trim(std::string_view(typed.data(), size))) == "q";
  }

 private:
  bool listens_;
};

Result<> run_router(const RoutePlan& plan, FarEnd& far, device::Router& router, ChildProcess& app) {
  QuitKey quit(!app);
  int64_t runtime_seen_ns = monotonic_ns();
  Deadline next_look = Deadline::after(0);
  while (!stop_requested() && !quit.pressed()) {
    if (const auto status = app.exit_status())
      return *status == 0 ? Result<>() : fail("the command ended with status {}", shell_status(*status));
    if (!next_look.passed()) continue;
    next_look = Deadline::after(kSecond);
    if (far.android) far.android->renew_forwards();
    if (!plan.timeout_ns) continue;

    const Deadline answer = Deadline::after(std::clamp(*plan.timeout_ns, kSecond, 10 * kSecond));
    const auto runtime = router.is_streaming() ? device::Advertisement{} : far.side->identify(answer);
    if (runtime) runtime_seen_ns = monotonic_ns();
    if (!runtime && monotonic_ns() - runtime_seen_ns >= *plan.timeout_ns && !stop_requested()) {
      return fail_with_fix(
          fmt::format("gave up after {}: {}", format_duration(*plan.timeout_ns), runtime.error().message),
          fmt::format("start the app with {}={}", kPortsVariable, far.diagnostic_ports(plan, false)));
    }
  }
  return {};
}

}  // namespace

Result<> route(const device::RouteArguments& arguments) {
  HP_TRY(const RoutePlan plan, plan_route(arguments));
  catch_stop_signals();
  for (const int number : plan.blocked_signals) std::signal(number, SIG_IGN);
  const device::Observer observer = observer_for(plan.verbosity);
  for (const std::string& correction : plan.corrections) observer.warning(correction);

  if (plan.calls_tool) HP_CHECK(check_socket_path(plan.ipc_path));
  HP_TRY(const std::vector<UnixListener> listeners, listen_for_tools(plan));
  HP_TRY(FarEnd far, FarEnd::open(plan, observer));
  const std::string socket = listeners.empty() ? plan.ipc_path : listeners.back().path();
  observer.step(fmt::format("Routing to {}. Tools: {}. App: {}={}", far.address, tool_arguments(plan),
                            kPortsVariable, far.diagnostic_ports(plan, false)));
  if (arguments.json) HP_CHECK(print_json(plan, far, socket));
  if (arguments.info && !arguments.json) HP_CHECK(print_instructions(plan, far, socket));

  // Before the router, so that it lives until its traces are drained.
  std::unique_ptr<Watchdog> watchdog;
  ChildProcess app;
  if (!arguments.command.empty()) {
    HP_TRY(watchdog, Watchdog::start(end_app));
    HP_TRY(app, start_app(arguments.command, far.diagnostic_ports(plan, true), arguments.json));
    watchdog->tell(std::to_string(app.pid()));
    observer.step(fmt::format("Started the command, pid {}", app.pid()));
  }
  device::Router::Options options{.tool_port = plan.calls_tool ? plan.ipc_path : "",
                                  .why_lost = [&] { return far.why_lost(plan); }};
  options.listeners.reserve(listeners.size());
  for (const UnixListener& listener : listeners) options.listeners.push_back(listener.socket());
  device::Router router(*far.side, std::move(options), observer);
  return run_router(plan, far, router, app);
}

}  // namespace hotprobe::reach

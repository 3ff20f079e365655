#include "device/router.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "device/exchange_watch.h"
#include "device/relay.h"
#include "device/sockets.h"
#include "dotnet/ipc/tracing.h"

namespace hotprobe::device {
namespace {

constexpr size_t kMaxRoutes = 128;
constexpr int64_t kRouterTimeoutNs = 10 * kSecond;
constexpr int64_t kRetryNs = 500 * kMillisecond;

// Unlike the end of its bytes, which may be only a half close.
bool has_hung_up(const Fd& socket) {
  pollfd entry{socket.get(), POLLOUT, 0};
  return poll(&entry, 1, 0) > 0 && (entry.revents & (POLLHUP | POLLERR)) != 0;
}

}  // namespace

Router::Router(RuntimeSide& side, Options options, Observer observer)
    : side_(side),
      options_(std::move(options)),
      observer_(std::move(observer)),
      thread_([this] { options_.tool_port.empty() ? accept_tools() : call_tool(); }) {}

Router::~Router() {
  drain();
  stopping_ = true;
  thread_.join();
  for (Route& route : routes_) route.thread.join();
  side_.settle();
}

bool Router::is_streaming() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(routes_, [](const Route& route) { return route.answered && !route.ended; });
}

void Router::accept_tools() {
  std::vector<pollfd> listeners;
  listeners.reserve(options_.listeners.size());
  for (const int listener : options_.listeners) listeners.push_back({listener, POLLIN, 0});
  while (!stopping_) {
    poll(listeners.data(), listeners.size(), kTickNs / kMillisecond);
    join_ended_routes();
    for (const pollfd& listener : listeners) {
      if (Fd tool = accept_from(listener.fd)) start_route(std::move(tool), std::nullopt);
    }
  }
}

void Router::call_tool() {
  std::string reported;
  while (!stopping_) {
    join_ended_routes();
    const Result<bool> called = call_tool_once();
    const std::string obstacle = called ? "" : called.error().message;
    if (std::exchange(reported, obstacle) != obstacle && !called && !observer_.cancelled())
      observer_.step("Waiting: " + obstacle);
    if (!called.value_or(false)) sleep_ns(kTickNs);
  }
}

Result<bool> Router::call_tool_once() {
  // First, so that the runtime is not asked again and again for nobody.
  if (access(options_.tool_port.c_str(), F_OK) != 0) return fail("no tool listens at {}", options_.tool_port);
  HP_TRY(const Advertisement runtime, side_.identify(Deadline::after(kRouterTimeoutNs)));
  HP_TRY(Fd tool, connect_unix(options_.tool_port));
  if (!offer(tool, runtime)) return false;
  start_route(std::move(tool), runtime);
  return true;
}

bool Router::offer(const Fd& tool, const Advertisement& runtime) {
  if (!send_all(tool.get(), dotnet::ipc::encode_advertisement(runtime), Deadline::after(kRouterTimeoutNs)))
    return false;
  while (!wait_readable(tool.get(), Deadline::after(kRetryNs))) {
    if (stopping_) return false;
    const Result<Advertisement> now = side_.identify(Deadline::after(kRouterTimeoutNs));
    if (now ? now->cookie != runtime.cookie : now.error().error_number != ETIMEDOUT) return false;
  }
  return !has_closed(tool.get());
}

void Router::start_route(Fd tool, const std::optional<Advertisement>& meant) {
  const std::lock_guard lock(mutex_);
  if (routes_.size() == kMaxRoutes)
    return observer_.warning(fmt::format("dropped a tool's connection: {} are open already", kMaxRoutes));
  Route& route = routes_.emplace_back();
  route.meant = meant;
  route.thread = std::thread([this, &route, socket = std::move(tool)] {
    if (const Result<> served = serve(socket, route); !served) {
      const Error& error = served.error();
      observer_.warning(error.fix.empty() ? error.message : error.message + ". Fix: " + error.fix);
    }
    route.ended = true;
  });
}

void Router::join_ended_routes() {
  const std::lock_guard lock(mutex_);
  for (Route& route : routes_) {
    if (route.ended) route.thread.join();
  }
  routes_.remove_if([](const Route& route) { return !route.thread.joinable(); });
}

// Empty if the tool only looked whether we are there.
Result<std::string> Router::read_request(const Fd& tool) const {
  const Deadline deadline = Deadline::after(kRouterTimeoutNs);
  std::string request;
  while (!stopping_) {
    HP_TRY(const size_t missing, missing_from_request(request));
    if (missing == 0) return request;
    if (!wait_readable(tool.get(), Deadline::after(kTickNs))) {
      if (deadline.passed())
        return fail("it sent {} in {} s", request.empty() ? "nothing" : "no whole request",
                    kRouterTimeoutNs / kSecond);
    } else if (!receive_some(tool.get(), request, missing)) {
      if (request.empty()) break;
      return fail("it closed in the middle of a request");
    }
  }
  return "";
}

// Nothing if the tool gives up first.
Result<std::optional<RuntimeConnection>> Router::await_runtime(const Fd& tool, const Route& route) {
  const Deadline quiet = Deadline::after(2 * kRetryNs);
  for (bool told = false; !stopping_ && !has_hung_up(tool);) {
    Result<RuntimeConnection> runtime = side_.connect(route.meant);
    if (runtime) return std::move(*runtime);
    if (runtime.error().error_number != EAGAIN) return wrap(runtime.error(), "a tool's request failed");
    if (quiet.passed() && !is_streaming() && !std::exchange(told, true))
      observer_.step("A tool is waiting: " + runtime.error().message);
  }
  return std::nullopt;
}

Result<> Router::serve(const Fd& tool, Route& route) {
  const Result<std::string> request = read_request(tool);
  if (!request) return wrap(request.error(), "dropped a tool's connection");
  if (request->empty()) return {};
  HP_TRY(std::optional<RuntimeConnection> runtime, await_runtime(tool, route));
  if (!runtime) return {};

  ExchangeWatch watch(*request);
  std::optional<Deadline> overdue = Deadline::after(kRouterTimeoutNs);
  const Result<RelayEnd> end = relay(tool, *runtime, *request, [&](std::string_view answer) {
    if (!answer.empty()) {
      watch.saw(answer);
      if (route.session == 0) route.session = watch.session().value_or(0);
      route.answered = true;
      last_moved_ns_ = monotonic_ns();
    } else if (!route.answered && overdue && overdue->passed()) {
      observer_.warning(
          fmt::format("no answer to a tool's request for {} s: the app is busy, paused or in the "
                      "background, or what listens there is not a .NET runtime",
                      kRouterTimeoutNs / kSecond));
      overdue.reset();
    }
    return !stopping_;
  });
  if (!end) return wrap(end.error(), "dropped a runtime's connection");
  observer_.detail(fmt::format("Command {:02x}/{:02x} was answered with {}",
                               static_cast<uint8_t>((*request)[16]), static_cast<uint8_t>((*request)[17]),
                               format_bytes(watch.bytes())));
  const std::optional<std::string> flaw = watch.flaw();
  if (*end != RelayEnd::runtime_closed || !flaw) return {};
  return fail("{}: {}", *flaw, options_.why_lost());
}

void Router::drain() {
  std::vector<uint64_t> sessions;
  {
    const std::lock_guard lock(mutex_);
    for (const Route& route : routes_) {
      if (route.session != 0 && !route.ended) sessions.push_back(route.session);
    }
  }
  if (sessions.empty()) return;
  observer_.step("Stopping the traces that still run, so that their tools get the rundown");
  last_moved_ns_ = monotonic_ns();
  const auto worth_waiting = [&] {
    return is_streaming() && monotonic_ns() - last_moved_ns_ < kRouterTimeoutNs;
  };
  const Deadline limit = Deadline::after(12 * kRouterTimeoutNs);

  std::vector<RuntimeConnection> asked;  // kept open for the replies
  while (worth_waiting() && !limit.passed()) {
    if (sessions.empty()) {
      sleep_ns(kTickNs / 10);
    } else if (Result<RuntimeConnection> runtime = side_.connect(std::nullopt)) {
      const std::string request = runtime->encoded(dotnet::ipc::stop_tracing_request(sessions.back()));
      if (send_all(runtime->socket.get(), request, limit)) asked.push_back(std::move(*runtime));
      sessions.pop_back();
    } else if (runtime.error().error_number != EAGAIN) {
      return;
    }
  }
}

}  // namespace hotprobe::device

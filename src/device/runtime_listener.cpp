#include "device/runtime_listener.h"

#include <poll.h>

#include <algorithm>
#include <chrono>

#include "base/text.h"
#include "device/sockets.h"

namespace hotprobe::device {
namespace {

namespace ipc = dotnet::ipc;

constexpr int64_t kGreetingTimeoutNs = 10 * kSecond;
// A runtime connects again within half a second of finishing a command.
constexpr int64_t kReturnTimeoutNs = 5 * kSecond;
constexpr size_t kMaxCallers = 64;
constexpr size_t kMaxParked = 64;
constexpr size_t kMaxJudged = 4096;
constexpr size_t kPieceBytes = 4096;

Result<> send_now(const RuntimeConnection& connection, std::string_view bytes) {
  return send_all(connection.socket.get(), bytes, Deadline::after(0));
}

// False once the peer has closed.
Result<bool> receive(RuntimeConnection& connection, std::string& data) {
  if (!connection.frames) return receive_some(connection.socket.get(), data, kPieceBytes);
  std::string bytes;
  std::string replies;
  if (!receive_some(connection.socket.get(), bytes, kPieceBytes)) return false;
  HP_CHECK(connection.frames->feed(bytes, data, replies));
  if (connection.frames->closed()) replies += close_frame();
  return send_now(connection, replies) && !connection.frames->closed();
}

// A runtime says nothing between its greeting and a request.
bool still_waits(RuntimeConnection& connection) {
  std::string data;
  return receive(connection, data).value_or(false) && data.empty();
}

bool may_become(std::string_view received, std::string_view start) {
  return start.starts_with(received.substr(0, start.size()));
}

Failure not_a(std::string_view what, std::string_view received) {
  return fail("it sent \"{}\", which is not {}", printable(received.substr(0, 16)), what);
}

}  // namespace

RuntimeListener::RuntimeListener(Fd listener, Options options, Observer observer)
    : listener_(std::move(listener)),
      options_(std::move(options)),
      observer_(std::move(observer)),
      thread_([this] { run(); }) {}

RuntimeListener::~RuntimeListener() {
  stopping_ = true;
  thread_.join();
}

void RuntimeListener::run() {
  std::vector<Caller> callers;
  while (!stopping_) {
    std::vector<pollfd> sockets{{listener_.get(), POLLIN, 0}};
    sockets.reserve(callers.size() + 1);
    for (const Caller& caller : callers) sockets.push_back({caller.connection.socket.get(), POLLIN, 0});
    poll(sockets.data(), sockets.size(), kTickNs / kMillisecond);

    if (Fd socket = accept_from(listener_.get())) {
      // Silent peers must not be able to keep a runtime out.
      if (callers.size() == kMaxCallers) callers.erase(callers.begin());
      callers.push_back({{std::move(socket)}, Deadline::after(kGreetingTimeoutNs)});
    }
    for (auto caller = callers.begin(); caller != callers.end();) {
      const Result<bool> done = greet(*caller);
      if (!done) observer_.warning("dropped a connection to the runtime's port: " + done.error().message);
      caller = done.value_or(true) ? callers.erase(caller) : caller + 1;
    }
    const std::lock_guard lock(mutex_);
    review();
  }
}

Result<bool> RuntimeListener::greet(Caller& caller) {
  HP_TRY(const bool open, receive(caller.connection, caller.received));
  if (options_.websocket_path && !caller.connection.frames) {
    HP_CHECK(upgrade(caller));
  } else if (!may_become(caller.received, "ADVR_V1")) {
    return not_a("the greeting of a .NET runtime", caller.received);
  } else if (open && caller.received.size() >= ipc::kAdvertisementBytes) {
    HP_TRY(const Advertisement runtime, ipc::parse_advertisement(caller.received));
    HP_CHECK(park(std::move(caller.connection), runtime));
    return true;
  }
  if (!open && !caller.received.empty() && caller.received.size() < ipc::kAdvertisementBytes)
    return fail("it closed in the middle of its greeting");
  if (open && caller.deadline.passed())
    return fail("it sent no greeting in {} s", kGreetingTimeoutNs / kSecond);
  return !open;
}

Result<> RuntimeListener::upgrade(Caller& caller) {
  if (!may_become(caller.received, "GET ")) return not_a("a WebSocket request", caller.received);
  if (caller.received.size() > kLongestUpgradeRequest)
    return fail("its HTTP request is longer than {}", format_bytes(kLongestUpgradeRequest));
  // A client may send no frame before it has our response.
  if (!caller.received.contains("\r\n\r\n")) return {};
  const auto response = accept_upgrade(std::exchange(caller.received, ""), *options_.websocket_path);
  HP_CHECK(send_now(caller.connection, response.value_or(std::string(kUpgradeRefusal))));
  if (!response) return Failure(response.error());
  caller.connection.frames.emplace();
  return {};
}

Result<> RuntimeListener::park(RuntimeConnection connection, const Advertisement& runtime) {
  if (options_.is_wanted && !wanted_.contains(runtime.cookie)) {
    HP_TRY(const bool wanted, options_.is_wanted(runtime));
    if (wanted_.size() == kMaxJudged) wanted_.clear();  // they are simply judged again
    wanted_[runtime.cookie] = wanted;
    if (!wanted) {
      HP_TRY(const std::string request, ipc::encode_request(ipc::kResumeRuntime, ""));
      HP_CHECK(send_now(connection, connection.encoded(request)));
      wait_readable(connection.socket.get(), Deadline::after(kSecond));
      return {};
    }
  }
  const std::lock_guard lock(mutex_);
  if (parked_.size() == kMaxParked && !(current_ && current_->cookie == runtime.cookie))
    return fail("{} runtimes are waiting already", kMaxParked);
  // It has one connection at a time, so an earlier one is dead.
  std::erase_if(parked_, [&](const Parked& parked) { return parked.runtime.cookie == runtime.cookie; });
  parked_.push_back({std::move(connection), runtime, !options_.is_wanted || wanted_[runtime.cookie]});
  review();
  if (parked_.empty() || !parked_.back().wanted || is_current(parked_.back())) return {};
  observer_.step(
      fmt::format("Runtime {} waits, since runtime {} is being served", runtime.pid, current_->pid));
  return {};
}

bool RuntimeListener::is_current(const Parked& parked) const {
  return current_ && parked.runtime.cookie == current_->cookie;
}

void RuntimeListener::review() {
  const int64_t now_ns = monotonic_ns();
  bool left = false;
  for (auto parked = parked_.begin(); parked != parked_.end();) {
    const bool waits = still_waits(parked->connection);
    if (is_current(*parked)) {
      left = !waits;
      last_sign_ns_ = now_ns;
    }
    parked = waits ? parked + 1 : parked_.erase(parked);
  }
  if (lease_.use_count() > 1) last_sign_ns_ = now_ns;
  if (current_ && (left || now_ns - last_sign_ns_ > kReturnTimeoutNs)) {
    observer_.step(fmt::format("Runtime {} has left", current_->pid));
    current_.reset();
  }
  if (const auto next = std::ranges::find(parked_, true, &Parked::wanted);
      !current_ && next != parked_.end()) {
    current_ = next->runtime;
    lease_ = std::make_shared<char>();
    last_sign_ns_ = now_ns;
    observer_.step(fmt::format("Runtime {} has connected", current_->pid));
  }
  arrived_.notify_all();
}

Result<Advertisement> RuntimeListener::identify(Deadline /*deadline*/) {
  const std::lock_guard lock(mutex_);
  if (!current_) return fail("no runtime has connected");
  return *current_;
}

void RuntimeListener::settle() {
  std::unique_lock lock(mutex_);
  arrived_.wait_for(lock, std::chrono::nanoseconds(kReturnTimeoutNs), [&] {
    return !current_ || std::ranges::any_of(parked_, [&](const Parked& p) { return is_current(p); });
  });
}

Result<RuntimeConnection> RuntimeListener::connect(const std::optional<Advertisement>& meant) {
  std::unique_lock lock(mutex_);
  review();
  const auto find = [&] {
    return std::ranges::find_if(parked_, [&](const Parked& p) { return is_current(p); });
  };
  arrived_.wait_for(lock, std::chrono::nanoseconds(kTickNs), [&] { return find() != parked_.end(); });
  if (meant && (!current_ || current_->cookie != meant->cookie))
    return fail("runtime {} has left", meant->pid);
  const auto parked = find();
  if (parked == parked_.end()) {
    return Failure(Error{.message = current_ ? "the runtime is busy" : "no runtime has connected",
                         .error_number = EAGAIN});
  }
  RuntimeConnection connection = std::move(parked->connection);
  parked_.erase(parked);
  connection.lease = lease_;
  return connection;
}

}  // namespace hotprobe::device

#include "dotnet/ipc/reverse_endpoint.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/socket.h"

namespace hotprobe::dotnet::ipc {
namespace {

constexpr size_t kMaxCallers = 256;
constexpr size_t kMaxRemembered = 4096;
constexpr int64_t kLookEveryNs = 100 * kMillisecond;

}  // namespace

Result<Advertisement> ReverseEndpoint::await_runtime(Deadline deadline,
                                                     const std::function<bool()>& cancelled) {
  for (tend(); !runtime_; tend()) {
    if (cancelled()) return fail_with_code(ECANCELED, "no runtime has connected");
    if (deadline.passed()) return fail_with_code(ETIMEDOUT, "no runtime has connected");
    wait(deadline);
  }
  return *runtime_;
}

Result<Fd> ReverseEndpoint::connect(Deadline deadline) {
  for (tend(); !parked_; tend()) {
    if (deadline.passed()) {
      return Failure(Error{.message = name() + " did not connect again: it has exited, or is hung or paused",
                           .error_number = ETIMEDOUT});
    }
    wait(deadline);
  }
  return std::move(parked_);
}

void ReverseEndpoint::release() {
  released_ = true;
  parked_.reset();
}

void ReverseEndpoint::wait(Deadline deadline, int other) {
  std::vector<pollfd> waits{{listener_.socket(), POLLIN, 0}, {other, POLLIN, 0}};
  waits.reserve(callers_.size() + 2);
  for (const Caller& caller : callers_) waits.push_back({caller.socket.get(), POLLIN, 0});
  const int64_t wait_ns = std::min(kLookEveryNs, deadline.remaining_ns());
  poll(waits.data(), waits.size(), static_cast<int>(wait_ns / kMillisecond) + 1);
}

void ReverseEndpoint::tend() {
  for (size_t accepted = 0; accepted < kMaxCallers; ++accepted) {
    Fd socket = accept_from(listener_.socket());
    if (!socket) break;
    if (callers_.size() == kMaxCallers) callers_.erase(callers_.begin());
    callers_.push_back({std::move(socket), ""});
  }
  for (Caller& caller : callers_) {
    if (!serve(caller)) caller.socket.reset();
  }
  std::erase_if(callers_, [](const Caller& caller) { return !caller.socket; });
}

bool ReverseEndpoint::serve(Caller& caller) {
  std::array<char, kAdvertisementBytes> bytes{};
  const size_t missing = kAdvertisementBytes - caller.greeting.size();
  const ssize_t size =
      recv(caller.socket.get(), bytes.data(), missing > 0 ? missing : bytes.size(), MSG_DONTWAIT);
  if (size < 0) return errno == EAGAIN || errno == EINTR;
  if (size == 0 || missing == 0) return false;  // it has gone, or has answered our resume
  caller.greeting.append(bytes.data(), size);
  if (caller.greeting.size() < kAdvertisementBytes) return true;

  const Result<Advertisement> greeting = parse_advertisement(caller.greeting);
  if (!greeting) return false;
  if (!runtime_ && !resumed_.contains(greeting->cookie) && (!is_wanted_ || is_wanted_(*greeting)))
    runtime_ = *greeting;
  if (!released_ && runtime_ && greeting->cookie == runtime_->cookie) {
    parked_ = std::move(caller.socket);
    return false;
  }
  // Its next connection is left open and silent, because a closed one is made again at once.
  if (resumed_.size() == kMaxRemembered) resumed_.clear();
  if (!resumed_.insert(greeting->cookie).second) return true;
  return send_all(caller.socket.get(), encode_request(kResumeRuntime, "").value(), Deadline::after(0))
      .has_value();
}

}  // namespace hotprobe::dotnet::ipc

// What a command works on: a process of this machine, a command to start, a diagnostic port, a device, or
// pods. A command sends it a request and gets typed answers, which it shows at the user's end.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/driver.h"

namespace hotprobe::reach {

struct Pods;

struct DeviceChoice {
  std::string serial;
  int port = 0;
  std::optional<int64_t> timeout_ns;
};

struct Target {
  // One of these five.
  std::string name;  // a PID, name/NAME, container/ID, android/PACKAGE or ios/DEVICE
  std::vector<std::string> command;
  std::string port;
  std::string router;  // a profile of `route`
  std::shared_ptr<const Pods> pods;

  // By the kind of target rather than by the number of replicas, so that scripts can rely on the output.
  bool is_several = false;
  DeviceChoice device;
  bool resumes = true;              // a suspended runtime
  bool startup = false;             // it is started anew, suspended
  bool keeps_stdout_clean = false;  // the command's output goes to stderr
  runtime::Drivers drivers;

  bool is_device() const {
    return !router.empty() || name.starts_with("android/") || name.starts_with("ios/");
  }
  // There is no local process to look at.
  bool is_endpoint_only() const { return !port.empty() || is_device(); }
};

inline Failure fail_on_device() {
  return fail_usage("this command cannot reach a device; record, trace, heap, counters and collect can");
}

// Whose an answer is. Both are empty outside a cluster.
struct Origin {
  std::string pod;
  std::string container;
  auto operator<=>(const Origin&) const = default;
};

// An answer of several requests: the target has been reached.
struct Reached {
  std::string description;  // "pid 4711 (dotnet Shop.dll), .NET 8.0.15"; safe for a terminal
};

template <typename Request>
struct Listener {
  // A failure ends the request.
  std::function<Result<>(const Origin&, typename Request::Answer)> take;
  // Asked several times a second by requests that go on until they are told to stop.
  std::function<bool()> wants_more = [] { return true; };
  // Whether to pass SIGUSR1 on to the nodes.
  std::function<bool()> takes_trigger = [] { return false; };
  // A pod has given its last answer, while others may go on.
  std::function<void(const Origin&, const Result<>&)> parted = [](const Origin&, const Result<>&) {};

  Result<> operator()(typename Request::Answer answer) const { return take({}, std::move(answer)); }
};

template <typename Request>
Result<> run_on_pods(const Pods& pods, const Request& request, const Listener<Request>& listener);

// Each request has a header with its serve(), which runs where the process is.
template <typename Request>
Result<> run(const Target& target, const Request& request, const Listener<Request>& listener) {
#ifndef HOTPROBE_PORTABLE
  if (target.pods) return run_on_pods(*target.pods, request, listener);
#endif
  return serve(target, request, listener);
}

}  // namespace hotprobe::reach

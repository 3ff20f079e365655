#include "php/long_lived.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/clock.h"
#include "profile/request_spans.h"
#include "wire/php_queries.h"

namespace hotprobe::php {
namespace {

using wire::php::is_one_of;

constexpr size_t kLongestUri = 256;
// Octane's handler is called by the server's start(), which its script calls.
constexpr size_t kFramesToHandler = 4;

bool is_of_swoole(std::string_view type) {
  return type.starts_with("Swoole\\") || type.starts_with("OpenSwoole\\");
}

bool is_method(const Call& call, std::string_view type, std::string_view name) {
  return call.function->name == name && call.function->class_name == type;
}

bool is_event_loop(const Function& leaf) {
  if (!leaf.is_internal()) return false;
  return is_of_swoole(leaf.class_name)
             ? is_one_of(leaf.name, {"start", "wait", "rshutdown"})
             : is_one_of(leaf.name, {"frankenphp_handle_request", "swoole_event_wait"});
}

std::optional<Work> request_in(const Value& method, const Value& uri, const Value& time) {
  if (method.text().empty() || uri.text().empty()) return std::nullopt;
  return Work{endpoint_from(method.text(16), uri.text(kLongestUri)), time.content(),
              time_in_bits(time.content())};
}

std::optional<Work> swoole_request(const Stack& stack, Snapshot& snapshot, const Layout& layout) {
  // In a coroutine the handler is the root, and a script's top level is not.
  const auto starts_handler = [&](size_t index) {
    return index == 0 ? !stack.calls[0].function->name.empty()
                      : is_event_loop(*stack.calls[index - 1].function);
  };
  for (size_t index = 0; index < std::min(stack.calls.size(), kFramesToHandler); ++index) {
    if (!starts_handler(index)) continue;
    const Value request = Value::argument_of(snapshot, layout, stack.calls[index], 0);
    const std::string type = request.class_name();
    if (!is_of_swoole(type) || !type.ends_with("\\Http\\Request")) continue;
    const Value server = request["server"];
    auto work = request_in(server["request_method"], server["request_uri"], server["request_time_float"]);
    if (work) work->is_in_coroutine = index == 0;
    return work;
  }
  return std::nullopt;
}

std::optional<Work> job_in(const Call& call, Snapshot& snapshot, const Layout& layout) {
  std::string name;
  uint64_t mark = 0;
  if (is_method(call, "Illuminate\\Queue\\CallQueuedHandler", "call")) {
    const Value data = Value::argument_of(snapshot, layout, call, 1);
    name = data["commandName"].text();
    const Value job = Value::argument_of(snapshot, layout, call, 0);
    // Its payload begins with an id.
    mark = job.content() +
           std::hash<std::string>()(data["command"].text() + job["job"].text() + job["payload"].text());
  } else if (is_method(call, "Symfony\\Component\\Messenger\\Worker", "handleMessage")) {
    const Value envelope = Value::argument_of(snapshot, layout, call, 0);
    const Value message = envelope["message"];
    name = message.class_name();
    // The next message often gets the same address.
    const Value stamp =
        envelope["stamps"][R"(Symfony\Component\Messenger\Stamp\TransportMessageIdStamp)"].first();
    mark = message.content() + std::hash<std::string>()(stamp["id"].text());
  }
  if (name.empty()) return std::nullopt;
  return Work{{std::string(profile::kJobMethod), std::move(name)}, mark};
}

}  // namespace

std::optional<int64_t> time_in_bits(uint64_t bits) {
  constexpr double kLatestSecond = 8e9;
  const auto seconds = std::bit_cast<double>(bits);
  if (seconds > 1 && seconds < kLatestSecond) return static_cast<int64_t>(seconds * kSecond);
  return std::nullopt;
}

bool awaits_request(const Stack& stack) {
  if (stack.state != Stack::State::whole || stack.calls.empty()) return stack.state == Stack::State::idle;
  if (is_event_loop(*stack.calls.back().function)) return true;
  for (const Call& call : stack.calls | std::views::reverse) {
    const auto& [type, name] = std::tie(call.function->class_name, call.function->name);
    if (type == "Spiral\\RoadRunner\\Worker" && name == "waitPayload") return true;
    if (type == "Illuminate\\Queue\\Worker") return name == "sleep" || name == "getNextJob";
    if (type == "Symfony\\Component\\Messenger\\Worker") return name == "run";
  }
  return false;
}

bool is_roadrunner_worker(const target::Process& process) {
  return process.environment().value_or(target::Environment()).contains("RR_RELAY");
}

std::optional<Work> read_work(const Stack& stack, Snapshot& snapshot, const Layout& layout,
                              const Globals& globals, bool under_roadrunner) {
  if (!stack.endpoint.method.empty())
    return Work{stack.endpoint, stack.request_mark, time_in_bits(stack.request_mark)};
  if (stack.calls.empty() || awaits_request(stack)) return std::nullopt;
  if (auto request = swoole_request(stack, snapshot, layout)) return request;
  if (under_roadrunner) {
    const Value server = Value::global(snapshot, layout, globals, "_SERVER");
    if (auto request =
            request_in(server["REQUEST_METHOD"], server["REQUEST_URI"], server["REQUEST_TIME_FLOAT"]))
      return request;
  }
  for (const Call& call : stack.calls) {
    if (auto job = job_in(call, snapshot, layout)) return job;
  }
  return std::nullopt;
}

}  // namespace hotprobe::php

#include "dotnet/heap/pause.h"

#include <algorithm>
#include <future>

namespace hotprobe::dotnet::heap {
namespace {

constexpr int64_t kOvertimeNs = 60 * kSecond;
constexpr std::chrono::milliseconds kLook{10};

// Speaks at once, because a second Ctrl-C ends hotprobe without a word.
void tell_if_overdue(const std::future<void>& answer, const LiveOptions& options, int64_t asked_ns) {
  while (answer.wait_for(kLook) == std::future_status::timeout) {
    const int64_t waited_ns = monotonic_ns() - asked_ns;
    if (waited_ns < options.timeout_ns && !options.cancelled()) continue;
    return options.notice(
        fmt::format("The process has been paused for {}, and that cannot be called off. Waiting to tell how "
                    "long it lasts.",
                    format_duration(waited_ns)));
  }
}

}  // namespace

Result<eventpipe::Session> start_pausing(ipc::Endpoint& endpoint, const ipc::TracingRequest& request,
                                         const LiveOptions& options, Pause& pause) {
  // The whole dump comes in one burst, which may be faster than we read it.
  eventpipe::RelayLimits limits;
  limits.buffer_bytes = std::max(limits.buffer_bytes, size_t{request.buffer_mb} << 20);

  const int64_t asked_ns = monotonic_ns();
  std::future<void> teller;
  std::promise<void> answer;  // destroyed first, which ends the teller
  teller = std::async(std::launch::async, tell_if_overdue, answer.get_future(), std::cref(options), asked_ns);
  auto session =
      eventpipe::Session::start(endpoint, request, Deadline::after(options.timeout_ns + kOvertimeNs), limits);
  pause.duration_ns += session ? session->answer_ns() : monotonic_ns() - asked_ns;
  pause.goes_on = !session && session.error().error_number == ETIMEDOUT;
  return session;
}

void add_pause_of_stop(const eventpipe::Session& session, Pause& pause) {
  pause.duration_ns += session.stop_ns();
  pause.goes_on = session.is_stop_unanswered();
}

}  // namespace hotprobe::dotnet::heap

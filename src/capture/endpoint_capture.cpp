#include "capture/endpoint_capture.h"

#include <algorithm>

namespace hotprobe::capture {
namespace {

constexpr int64_t kPollNs = 50 * kMillisecond;
constexpr int64_t kAnswerNs = 10 * kSecond;

profile::Process describe(const dotnet::ipc::ProcessInfo& info) {
  const auto pid = static_cast<uint32_t>(info.pid);
  return {
      .pid = pid, .ns_pid = pid, .command = info.command_line, .runtime = "dotnet", .version = info.version};
}

}  // namespace

EndpointCapture::EndpointCapture(const Runtime& runtime, const Options& options)
    : builder_(unix_ns(), std::string(kEventPipeEngine), {}, describe(runtime.info)),
      feed_(runtime.endpoint, options, builder_, /*may_be_mono=*/true) {}

Result<std::unique_ptr<EndpointCapture>> EndpointCapture::start(const Runtime& runtime, Options options) {
  options.events.samples = options.samples();
  options.rates = {};
  std::unique_ptr<EndpointCapture> capture(new EndpointCapture(runtime, options));
  EventFeed& feed = capture->feed_;
  const bool may_be_suspended = runtime.info.may_be_suspended();
  if (!may_be_suspended) HP_CHECK(feed.prepare_listing());
  capture->builder_.chunk().start_ns = unix_ns();
  HP_CHECK(feed.start(runtime.info.major()));
  if (runtime.resumes) HP_CHECK(dotnet::ipc::resume(runtime.endpoint, Deadline::after(kAnswerNs)));
  if (may_be_suspended && !runtime.resumes) return capture;

  // A short program that has only now been resumed may be gone already, and then its events name everything.
  Result<> listed = may_be_suspended ? feed.prepare_listing() : Result<>();
  if (listed) listed = feed.list_code();
  feed.poll();
  if (!listed && feed.interruption().empty())
    capture->builder_.add_note("names may be missing: " + listed.error().message);
  return capture;
}

bool EndpointCapture::run_until(Deadline deadline, const std::function<bool()>& cancelled) {
  while (interruption_.empty() && !deadline.passed() && !cancelled()) {
    sleep_ns(std::min(kPollNs, deadline.remaining_ns()));
    feed_.poll();
    interruption_ = builder_.is_overfull()
                        ? "the process gave more names, threads or samples than a recording holds"
                        : feed_.interruption();
  }
  return interruption_.empty();
}

profile::Recording EndpointCapture::cut() {
  feed_.flush();
  return builder_.cut(unix_ns());
}

profile::Recording EndpointCapture::stop() {
  const int64_t end_ns = unix_ns();
  feed_.request_stop();
  const bool confirmed = feed_.finish(end_ns);
  profile::Recording& chunk = builder_.chunk();
  chunk.partial_reason = interruption_.empty() ? feed_.interruption() : interruption_;
  chunk.cleanup = confirmed ? profile::Cleanup::untouched : profile::Cleanup::unconfirmed;
  return builder_.cut(end_ns);
}

std::vector<std::string> EndpointCapture::take_new_notes() {
  const std::vector<std::string>& notes = builder_.all_notes();
  return {notes.begin() + static_cast<ptrdiff_t>(std::exchange(notes_taken_, notes.size())), notes.end()};
}

}  // namespace hotprobe::capture

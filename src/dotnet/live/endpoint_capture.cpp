#include "dotnet/live/endpoint_capture.h"

#include <algorithm>

#include "profile/own_code.h"

namespace hotprobe::dotnet::live {
namespace {

constexpr int64_t kPollNs = 50 * kMillisecond;

profile::Process process_of(const ipc::ProcessInfo& info) {
  const auto pid = static_cast<uint32_t>(info.pid);
  return {
      .pid = pid, .ns_pid = pid, .command = info.command_line, .runtime = "dotnet", .version = info.version};
}

}  // namespace

EndpointCapture::EndpointCapture(const Runtime& runtime, const hotprobe::runtime::Options& options)
    : own_(options.own),
      builder_(unix_ns(), std::string(profile::kEventsEngine), {}, process_of(runtime.peer.info)),
      feed_(runtime.peer.endpoint,
            {.major = runtime.peer.info.major(),
             .may_be_mono = true,
             .is_desktop = runtime.peer.is_desktop(),
             .is_sampled_by_eventpipe = options.samples()},
            options, builder_) {}

Result<std::unique_ptr<EndpointCapture>> EndpointCapture::start(const Runtime& runtime,
                                                                const hotprobe::runtime::Options& options) {
  if (options.samples() && !options.force) HP_CHECK(eventpipe::check_sampler(runtime.peer));
  std::unique_ptr<EndpointCapture> capture(new EndpointCapture(runtime, options));
  EventFeed& feed = capture->feed_;
  const bool may_be_suspended = runtime.peer.may_be_suspended();
  if (!may_be_suspended) HP_CHECK(feed.prepare_listing());
  capture->builder_.chunk().start_ns = unix_ns();
  HP_CHECK(feed.start());
  if (runtime.resumes) HP_CHECK(ipc::resume(runtime.peer.endpoint, Deadline::after(kAnswerNs)));
  if (may_be_suspended && !runtime.resumes) return capture;
  feed.list_code_late();
  return capture;
}

bool EndpointCapture::run_until(Deadline deadline, const std::function<bool()>& cancelled) {
  while (!interruption_ && !deadline.passed() && !cancelled()) {
    sleep_ns(std::min({kPollNs, feed_.delay_ns(), deadline.remaining_ns()}));
    feed_.poll(0);
    feed_.account();
    interruption_ = builder_.is_overfull() ? profile::Interruption::overfull() : feed_.interruption();
  }
  return !interruption_;
}

profile::Recording EndpointCapture::cut() {
  feed_.flush();
  return cut_at(unix_ns());
}

profile::Recording EndpointCapture::cut_at(int64_t time_ns) {
  profile::Recording chunk = builder_.cut(time_ns);
  profile::claim_own_code(chunk.frames, own_);
  return chunk;
}

profile::Recording EndpointCapture::stop() {
  const int64_t end_ns = unix_ns();
  feed_.request_stop();
  const bool confirmed = feed_.finish(end_ns);
  profile::Recording& chunk = builder_.chunk();
  chunk.set_interruption(interruption_ ? interruption_ : feed_.interruption());
  chunk.cleanup = confirmed ? profile::Cleanup::untouched : profile::Cleanup::unconfirmed;
  return cut_at(end_ns);
}

}  // namespace hotprobe::dotnet::live

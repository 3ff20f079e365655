#include "dotnet/eventpipe/sampler_guard.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/eventpipe/code_event_ids.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr int kFirstThatStopsSpins = 10;
constexpr size_t kMaxThreads = 256;
constexpr int64_t kLongestPauseNs = kSecond;
constexpr int64_t kStretchNs = 5 * kSecond;
constexpr double kLargestShare = 0.9;
constexpr size_t kMaxBegun = 16;
constexpr int64_t kAnswerNs = 10 * kSecond;
// Longer than that of any session which it watches.
constexpr int64_t kLeaseNs = 30 * kSecond;

constexpr uint64_t kGcKeyword = 0x1;
constexpr uint32_t kRestartEnd = 3;
constexpr uint32_t kSuspendBegin = 9;
constexpr uint32_t kNotForGc = 0;

Failure refuse(const ipc::Peer& peer, const std::string& reason) {
  return fail_with_fix(
      fmt::format("the runtime's sampler could freeze {}: {}", peer.endpoint.name(), reason),
      "sample it with hotprobe record PID, which suspends nothing, or accept the risk with --force");
}

}  // namespace

Result<> check_thread_count(const ipc::Peer& peer) {
  const size_t threads = peer.view != nullptr ? peer.view->count_threads() : 0;
  if (threads <= kMaxThreads) return {};
  return refuse(peer, fmt::format("it has {} threads, and all of them are stopped for each sample", threads));
}

Result<> check_sampler(const ipc::Peer& peer) {
  HP_CHECK(check_thread_count(peer));
  if (!peer.is_desktop() || peer.info.major() >= kFirstThatStopsSpins) return {};

  const std::string rule =
      "before .NET 10, a suspension does not end while a thread loops around Thread.SpinWait";
  if (peer.view == nullptr) return refuse(peer, rule + ", and its assemblies cannot be checked from here");
  const std::string caller = peer.view->find_caller_of("SpinWait");
  if (!caller.empty()) return refuse(peer, fmt::format("{}, which {} calls", rule, printable(caller)));
  return {};
}

void Pauses::on_event(const nettrace::Event& event) {
  if (event.type->provider != kClrProvider) return;
  const int64_t time_ns = info_.ns_since_start(event.ticks);
  if (event.type->id == kSuspendBegin) {
    if (ByteReader(event.payload).read<uint32_t>() == kNotForGc && begun_.size() < kMaxBegun)
      begun_[event.thread] = time_ns;
  } else if (event.type->id == kRestartEnd) {
    // The sampler may have waited for a collection, whose pause is not its doing.
    if (const auto begun = begun_.extract(event.thread)) {
      add(collection_end_ns_ < time_ns ? std::max(begun.mapped(), collection_end_ns_) : begun.mapped(),
          time_ns);
    } else {
      collection_end_ns_ = time_ns;
    }
  }
}

void Pauses::add(int64_t start_ns, int64_t end_ns) {
  start_ns = std::max(start_ns, latest_ns_);
  if (end_ns < start_ns) return;
  const int64_t pause_ns = end_ns - start_ns;
  if (count_++ == 0) first_ns_ = stretch_start_ns_ = start_ns;
  latest_ns_ = end_ns;
  total_ns_ += pause_ns;
  stretch_paused_ns_ += pause_ns;
  longest_ns_ = std::max(longest_ns_, pause_ns);
  if (pause_ns > kLongestPauseNs)
    harm_ = "the runtime's sampler paused the process for " + format_duration(pause_ns);

  const int64_t stretch_ns = end_ns - stretch_start_ns_;
  if (stretch_ns < kStretchNs) return;
  const double share =
      static_cast<double>(std::exchange(stretch_paused_ns_, 0)) / static_cast<double>(stretch_ns);
  stretch_start_ns_ = end_ns;
  if (share > kLargestShare)
    harm_ = fmt::format("the runtime's sampler kept the process paused for {:.0f}% of the time", 100 * share);
}

std::string Pauses::describe() const {
  const double share =
      static_cast<double>(total_ns_) / static_cast<double>(std::max<int64_t>(1, latest_ns_ - first_ns_));
  return fmt::format(
      "the runtime's sampler paused the process {} times: {} in all ({:.1f}% of the time), at most {}{}",
      format_count(static_cast<int64_t>(count_)), format_duration(total_ns_), 100 * share,
      format_duration(longest_ns_), is_paused() ? "; and once more, in a pause whose end was not seen" : "");
}

Result<std::unique_ptr<PauseWatch>> PauseWatch::start(ipc::Endpoint& endpoint) {
  const ipc::TracingRequest request{.buffer_mb = 2, .providers = {{std::string(kClrProvider), kGcKeyword}}};
  HP_TRY(Session session,
         Session::start(endpoint, request, Deadline::after(kAnswerNs), {.lease_ns = kLeaseNs}));
  return std::make_unique<PauseWatch>(std::move(session));
}

void PauseWatch::poll() {
  std::ignore = reader_.push(session_.read());
}

void PauseWatch::finish() {
  std::ignore = session_.drain([&](std::string_view bytes) { return reader_.push(bytes); }, 2 * kSecond);
}

}  // namespace hotprobe::dotnet::eventpipe

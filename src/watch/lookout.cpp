#include "watch/lookout.h"

#include <algorithm>
#include <utility>

namespace hotprobe::watch {
namespace {

// Searches for awaits: their share of the time, and the least time between two.
constexpr double kQuietSearchShare = 0.001, kAlertSearchShare = 0.05;
constexpr int64_t kQuietSearchNs = 10 * kSecond, kAlertSearchNs = 2 * kSecond;
constexpr int64_t kLocksEveryNs = 3 * kSecond;
constexpr uint64_t kSuspectResidentBytes = 4 << 20, kSuspectNativeBytes = 4 << 20;
constexpr double kSuspectPauseShare = 0.01;
constexpr int64_t kLongestAwaitedPauseNs = 300 * kMillisecond;
// Long enough for a whole period of findings.
constexpr int64_t kSplitForNs = 20 * kSecond;

}  // namespace

Lookout::Lookout(Triggers triggers, analysis::FrameRules frame_rules, capture::Capture* capture,
                 Liberties liberties)
    : triggers_(std::move(triggers)),
      capture_(capture),
      may_take_(liberties),
      usual_(capture != nullptr ? capture->options() : runtime::Options()),
      looks_(capture != nullptr ? &capture->subject() : nullptr, frame_rules, usual_.own),
      has_gc_events_(usual_.events.gc) {}

void Lookout::tend() {
  if (is_alert_ && may_take_.alert_searches) return looks_.tend(kAlertSearchShare, kAlertSearchNs);
  if (triggers_.recent() != nullptr && may_take_.quiet_searches)
    looks_.tend(kQuietSearchShare, kQuietSearchNs);
}

std::vector<Firing> Lookout::add(profile::Recording& chunk, bool goes_on) {
  looks_.add_to(chunk);
  std::vector<Firing> firings = triggers_.add(chunk);
  const analysis::Summary* recent = triggers_.recent();
  if (recent == nullptr || capture_ == nullptr || !goes_on) return firings;
  if (triggers_.takes_any_finding()) follow_memory(*recent, chunk);
  if (next_locks_.passed()) {
    next_locks_ = Deadline::after(kLocksEveryNs);
    looks_.look_at_locks(*recent, *capture_);
  }
  return firings;
}

// A process whose memory lies still is spared both the events and the count of its pages.
void Lookout::follow_memory(const analysis::Summary& recent, profile::Recording& chunk) {
  const bool grows = recent.memory().resident().gain() >= kSuspectResidentBytes;
  if (grows) splitting_ = Deadline::after(kSplitForNs);
  if (usual_.vitals != runtime::Vitals::split) capture_->split_memory(!splitting_.passed());
  const bool leaks = recent.memory().part(profile::kNativeHeap).gain() >= kSuspectNativeBytes;
  if (leaks) sampling_growth_ = Deadline::after(kSplitForNs);
  // It needs more rights than all the rest, and a larger leak is found without it.
  if (may_take_.page_faults)
    may_take_.page_faults = capture_->sample_growth(!sampling_growth_.passed()).has_value();
  const double paused =
      analysis::share_of(recent.gc().total().pause_ns, std::max(recent.duration_ns(), 5 * kSecond));
  // A runtime answers only between its pauses, and sampling waits for that answer.
  const bool may_stall = recent.gc().total().longest_ns > kLongestAwaitedPauseNs;
  if ((!grows && paused < kSuspectPauseShare) || may_stall || std::exchange(has_gc_events_, true)) return;
  if (const Result<> added = capture_->add_events({.gc = true}); !added)
    chunk.notes.emplace_back("collections are missing: " + added.error().message);
}

void Lookout::set_alert(bool is_alert) {
  if (std::exchange(is_alert_, is_alert) == is_alert || capture_ == nullptr) return;
  const profile::Rates least = is_alert ? kRaisedRates : usual_.rates;
  capture_->set_rates(
      {std::max(usual_.rates.cpu_hz, least.cpu_hz), std::max(usual_.rates.wall_hz, least.wall_hz)});
}

}  // namespace hotprobe::watch

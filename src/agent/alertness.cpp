#include "agent/alertness.h"

#include <algorithm>

#include "profile/request_spans.h"

namespace hotprobe::agent {

Alertness::Outcome Alertness::add(profile::Recording chunk, capture::Capture* capture) {
  Outcome outcome{triggers_.add(chunk)};
  if (capture != nullptr && !outcome.firings.empty()) {
    capture->set_rates({std::max(usual_.cpu_hz, watch::kRaisedRates.cpu_hz),
                        std::max(usual_.wall_hz, watch::kRaisedRates.wall_hz)});
    raised_until_ns_ = chunk.end_ns + sampling_.after_ns;
  }
  // The server keeps single requests only around an event.
  if (!raised_until_ns_) {
    std::erase_if(chunk.spans, [&](const profile::Span& span) {
      return profile::is_request_or_query(chunk.label_sets[span.attributes]);
    });
  }
  if (capture != nullptr && raised_until_ns_ && chunk.end_ns >= *raised_until_ns_) {
    capture->set_rates(usual_);
    raised_until_ns_.reset();
  }
  waiting_.add(std::move(chunk));
  const profile::Recording& joined = waiting_.merged();
  const int64_t due_ns = sampling_.interval_ns - std::min(sampling_.interval_ns, watch::kWatchedChunkNs) / 2;
  if (capture == nullptr || !outcome.firings.empty() || joined.end_ns - joined.start_ns >= due_ns)
    outcome.upload = std::exchange(waiting_, profile::Merger()).take();
  return outcome;
}

}  // namespace hotprobe::agent

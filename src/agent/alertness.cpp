#include "agent/alertness.h"

#include <algorithm>

#include "profile/request_spans.h"

namespace hotprobe::agent {

Alertness::Outcome Alertness::add(profile::Recording chunk, bool goes_on) {
  Outcome outcome{lookout_.add(chunk, goes_on)};
  if (goes_on && !outcome.firings.empty()) raised_until_ns_ = chunk.end_ns + sampling_.after_ns;
  // The server keeps single requests only around an event.
  if (!raised_until_ns_) {
    std::erase_if(chunk.spans, [&](const profile::Span& span) {
      return profile::is_request_or_query(chunk.label_sets[span.attributes]);
    });
  }
  if (raised_until_ns_ && chunk.end_ns >= *raised_until_ns_) raised_until_ns_.reset();
  if (goes_on) lookout_.set_alert(raised_until_ns_.has_value());
  waiting_.add(std::move(chunk));
  const profile::Recording& joined = waiting_.merged();
  const int64_t due_ns = sampling_.interval_ns - std::min(sampling_.interval_ns, watch::kWatchedChunkNs) / 2;
  if (!goes_on || !outcome.firings.empty() || joined.end_ns - joined.start_ns >= due_ns)
    outcome.upload = std::exchange(waiting_, profile::Merger()).take();
  return outcome;
}

}  // namespace hotprobe::agent

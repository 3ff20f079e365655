#include "analysis/slow_requests.h"

#include <algorithm>

#include "analysis/excerpt.h"
#include "analysis/gc_totals.h"
#include "base/clock.h"
#include "profile/request_spans.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr int64_t kHeldBackNs = 60 * kSecond;

}  // namespace

const std::string& SlowRequests::id_of(const Recording& chunk, ContextId context) const {
  const std::string& id = chunk.outermost(context).span_id;
  const auto alias = aliases_.find(id);
  return alias != aliases_.end() ? alias->second : id;
}

std::vector<Recording> SlowRequests::add(Recording chunk) {
  for (const Context& context : chunk.contexts) {
    if (context.trace_id.empty() && context.parent != kNoContext)
      aliases_[context.span_id] = chunk.outermost(context.parent).span_id;
  }
  for (const Sample& sample : chunk.samples) {
    if (sample.context == kNoContext) continue;
    Extent& extent = extents_.try_emplace(id_of(chunk, sample.context), Extent{sample.time_ns}).first->second;
    if (!extent.is_told)
      extent.to_ns =
          std::max(extent.to_ns, sample.time_ns + (sample.event == Event::wall ? sample.weight : 0));
  }
  for (const Span& span : chunk.spans) {
    if (span.context == kNoContext ||
        attribute_text(chunk.label_sets[span.attributes], kActivity) != kRequestActivity)
      continue;
    longest_ns_ = std::max(longest_ns_.value_or(0), span.end_ns - span.start_ns);
    extents_[id_of(chunk, span.context)] = {span.start_ns, span.end_ns, true};
  }
  held_.push_back(std::move(chunk));
  std::vector<Recording> ready;
  while (held_.back().end_ns - held_.front().end_ns > kHeldBackNs + least_ns_) ready.push_back(release());
  return ready;
}

Recording SlowRequests::release() {
  Recording chunk = std::move(held_.front());
  held_.pop_front();
  keep_contexts(chunk, [&](ContextId context) {
    const auto found = extents_.find(id_of(chunk, context));
    if (found == extents_.end()) return false;
    const auto& [from_ns, to_ns, is_told] = found->second;
    return to_ns - from_ns >= (is_told ? least_ns_ : std::max(least_ns_, kHeldBackNs));
  });
  std::erase_if(extents_,
                [&](const auto& entry) { return entry.second.to_ns < chunk.start_ns - kHeldBackNs; });
  std::erase_if(aliases_, [&](const auto& entry) { return !extents_.contains(entry.second); });
  return chunk;
}

std::vector<Recording> SlowRequests::finish() {
  std::vector<Recording> ready;
  while (!held_.empty()) ready.push_back(release());
  return ready;
}

}  // namespace hotprobe::analysis

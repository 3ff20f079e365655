#include "analysis/gc_totals.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "profile/runtime_spans.h"

namespace hotprobe::analysis {

using namespace profile;

std::string_view attribute_text(const Labels& attributes, const char* key) {
  const auto found = attributes.find(key);
  return found == attributes.end() ? std::string_view() : found->second;
}

std::optional<uint64_t> attribute_number(const Labels& attributes, const char* key) {
  return parse_number<uint64_t>(attribute_text(attributes, key));
}

void GcTotals::add(const Recording& chunk) {
  for (const Span& span : chunk.spans) {
    const bool is_pause = span.name == kGcPauseSpan;
    if (span.thread != kNoThread || (!is_pause && span.name != kGcSpan) || span.end_ns < span.start_ns)
      continue;
    const Labels& attributes = chunk.label_sets[span.attributes];
    const int64_t duration_ns = span.end_ns - span.start_ns;
    const auto count_in = [&](GcTally& tally) {
      ++(is_pause ? tally.pauses : tally.collections);
      if (!is_pause) return;
      tally.pause_ns += duration_ns;
      tally.longest_ns = std::max(tally.longest_ns, duration_ns);
    };
    const auto generation = attribute_number(attributes, kGcGeneration);
    const std::string_view reason = attribute_text(attributes, kGcReason);
    count_in(total_);
    count_in(by_generation_[generation ? "gen " + std::to_string(*generation) : "unknown"]);
    count_in(by_reason_[std::string(reason.empty() ? "unknown" : reason)]);
    if (!keep_each_) continue;
    count_in(collection_for(span, attributes).tally);
    if (is_pause) pauses_ns_.push_back(duration_ns);
  }
}

Collection& GcTotals::collection_for(const Span& span, const Labels& attributes) {
  const auto number = attribute_number(attributes, kGcNumber);
  const size_t index =
      number ? by_number_.try_emplace(*number, collections_.size()).first->second : collections_.size();
  if (index == collections_.size()) {
    collections_.push_back({.number = number,
                            .generation = attribute_number(attributes, kGcGeneration),
                            .reason = std::string(attribute_text(attributes, kGcReason)),
                            .kind = std::string(attribute_text(attributes, kGcKind)),
                            .start_ns = span.start_ns});
  }
  Collection& collection = collections_[index];
  collection.start_ns = std::min(collection.start_ns, span.start_ns);
  collection.end_ns = std::max(collection.end_ns, span.end_ns);
  if (const auto bytes = attribute_number(attributes, kGcHeapBytes)) collection.heap_bytes = bytes;
  if (const auto bytes = attribute_number(attributes, kGcPromotedBytes)) collection.promoted_bytes = bytes;
  return collection;
}

std::vector<Collection> GcTotals::oldest_first() const {
  std::vector<Collection> sorted = collections_;
  std::ranges::stable_sort(sorted, {}, &Collection::start_ns);
  return sorted;
}

int64_t GcTotals::pause_at_quantile(double quantile) const {
  if (pauses_ns_.empty()) return 0;
  std::vector<int64_t> sorted = pauses_ns_;
  std::ranges::sort(sorted);
  const auto rank = static_cast<size_t>(std::ceil(quantile * static_cast<double>(sorted.size())));
  return sorted[std::clamp<size_t>(rank, 1, sorted.size()) - 1];
}

}  // namespace hotprobe::analysis

#include "analysis/excerpt.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "profile/request_spans.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

template <typename Number>
void scale(Number& number, double part) {
  number = static_cast<Number>(std::round(static_cast<double>(number) * part));
}

double cpu_of(const Recording& chunk) {
  double cpu_ns = 0;
  for (const Sample& sample : chunk.samples)
    cpu_ns += sample.event == Event::cpu ? static_cast<double>(sample.weight) : 0;
  return cpu_ns;
}

// Returns whether a part of it is inside.
bool crop_sample(Sample& sample, int64_t from_ns, int64_t to_ns) {
  if (sample.event != Event::wall || sample.weight == 0)
    return sample.time_ns >= from_ns && sample.time_ns < to_ns;
  const int64_t start_ns = std::max(sample.time_ns, from_ns);
  const int64_t inside_ns = std::min(sample.time_ns + sample.weight, to_ns) - start_ns;
  if (inside_ns <= 0) return false;
  scale(sample.count, static_cast<double>(inside_ns) / static_cast<double>(sample.weight));
  sample.time_ns = start_ns;
  sample.weight = inside_ns;
  return true;
}

template <typename IsWanted>
bool keep_requests(Recording& chunk, IsWanted is_wanted) {
  std::set<std::pair<ThreadIndex, Event>> away;
  std::vector<Sample> kept;
  bool any = false;
  for (const Sample& sample : chunk.samples) {
    if (is_wanted(sample.labels, sample.context)) {
      any = true;
      away.erase({sample.thread, sample.event});
      kept.push_back(sample);
    } else if (sample.thread != kNoThread && sample.event <= Event::wall &&
               away.insert({sample.thread, sample.event}).second) {
      kept.push_back({.time_ns = sample.time_ns, .thread = sample.thread, .count = 0, .event = sample.event});
    }
  }
  chunk.samples = std::move(kept);
  std::erase_if(chunk.spans, [&](const Span& span) {
    if (!is_request_or_query(chunk.label_sets[span.attributes])) return false;
    const bool is_kept = is_wanted(span.attributes, span.context);
    any = any || is_kept;
    return !is_kept;
  });
  chunk.usage.requests.reset();
  return any;
}

}  // namespace

bool keep_labelled(Recording& chunk, const std::function<bool(const Labels&)>& is_wanted) {
  std::vector<bool> wanted;
  wanted.reserve(chunk.label_sets.size());
  for (const Labels& labels : chunk.label_sets) wanted.push_back(is_wanted(labels));
  return keep_requests(chunk,
                       [&](LabelSetId labels, ContextId /*context*/) -> bool { return wanted[labels]; });
}

bool keep_contexts(Recording& chunk, const std::function<bool(ContextId)>& is_wanted) {
  return keep_requests(chunk, [&](LabelSetId /*labels*/, ContextId context) {
    return context != kNoContext && is_wanted(context);
  });
}

bool keep_trace(Recording& chunk, std::string_view id) {
  return keep_contexts(chunk, [&](ContextId context) {
    return chunk.contexts[context].trace_id == id || chunk.outermost(context).span_id == id;
  });
}

bool crop(Recording& chunk, int64_t from_ns, int64_t to_ns) {
  // Samples that waited for their names lie before the chunk's start.
  int64_t first_ns = chunk.start_ns;
  for (const Sample& sample : chunk.samples) {
    if (sample.event <= Event::wall) first_ns = std::min(first_ns, sample.time_ns);
  }
  if (chunk.end_ns <= from_ns || first_ns >= to_ns) return false;
  if (first_ns >= from_ns && chunk.end_ns <= to_ns) return true;
  const auto whole_ns = static_cast<double>(std::max<int64_t>(1, chunk.end_ns - chunk.start_ns));
  const double whole_cpu_ns = cpu_of(chunk);
  chunk.start_ns = std::min(std::max(chunk.start_ns, from_ns), to_ns);
  chunk.end_ns = std::min(chunk.end_ns, to_ns);

  std::vector<Sample> kept;
  for (Sample sample : chunk.samples) {
    if (crop_sample(sample, from_ns, to_ns)) kept.push_back(sample);
  }
  chunk.samples = std::move(kept);
  const auto is_outside = [&](const auto& item) { return item.end_ns < from_ns || item.start_ns >= to_ns; };
  std::erase_if(chunk.spans, is_outside);
  std::erase_if(chunk.losses, is_outside);
  std::erase_if(chunk.counters,
                [&](const Counter& each) { return each.time_ns < from_ns || each.time_ns >= to_ns; });

  // The kernel's counts are known only for the whole chunk.
  const double time_part = static_cast<double>(chunk.end_ns - chunk.start_ns) / whole_ns;
  const double cpu_part = whole_cpu_ns > 0 ? cpu_of(chunk) / whole_cpu_ns : time_part;
  Usage& usage = chunk.usage;
  scale(usage.process_cpu_ns, cpu_part);
  scale(usage.quota_periods, time_part);
  scale(usage.throttled_periods, std::min(cpu_part, time_part));
  scale(usage.throttled_ns, std::min(cpu_part, time_part));
  if (usage.cost_ns) scale(*usage.cost_ns, time_part);
  usage.requests.reset();
  return true;
}

}  // namespace hotprobe::analysis

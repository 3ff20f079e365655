#include "profile/merger.h"

#include <algorithm>
#include <utility>

namespace hotprobe::profile {
namespace {

void add_usage(Usage& sum, const Usage& part) {
  if (part.cpu_limit > 0) sum.cpu_limit = part.cpu_limit;
  sum.has_quota = sum.has_quota || part.has_quota;
  sum.process_cpu_ns += part.process_cpu_ns;
  sum.quota_periods += part.quota_periods;
  sum.throttled_periods += part.throttled_periods;
  sum.throttled_ns += part.throttled_ns;
  if (part.cost_ns) sum.cost_ns = sum.cost_ns.value_or(0) + *part.cost_ns;
  sum.longest_pause_ns = std::max(sum.longest_pause_ns, part.longest_pause_ns);
}

// A count that lacks a stretch of work would make each request seem dearer.
void add_requests(std::optional<int64_t>& sum, const Recording& chunk) {
  if (sum && chunk.usage.requests) {
    *sum += *chunk.usage.requests;
  } else {
    sum.reset();
  }
}

}  // namespace

std::vector<uint32_t> FactMerger::add(Recording& merged, const Recording& chunk) {
  const bool is_first = std::exchange(first_, false);
  merged.start_ns = is_first ? chunk.start_ns : std::min(merged.start_ns, chunk.start_ns);
  merged.end_ns = std::max(merged.end_ns, chunk.end_ns);
  if (!chunk.engine.empty()) merged.engine = chunk.engine;
  if (chunk.cleanup != Cleanup::not_checked) merged.cleanup = chunk.cleanup;
  if (merged.partial_reason.empty()) merged.set_interruption({chunk.partial_reason, chunk.end_reason});
  add_usage(merged.usage, chunk.usage);
  if (is_first) merged.usage.requests = 0;
  add_requests(merged.usage.requests, chunk);
  for (const Event event : chunk.events) {
    if (std::ranges::count(merged.events, event) == 0) merged.events.push_back(event);
  }
  for (const Note& note : chunk.notes) {
    if (notes_.insert(note.text).second) merged.notes.push_back(note);
  }

  std::vector<uint32_t> places;
  for (const Process& process : chunk.processes) {
    const auto [entry, added] = processes_.try_emplace({process.pid, process.start_ns}, processes_.size());
    if (added) merged.processes.emplace_back();
    merged.processes[entry->second] = process;
    places.push_back(entry->second);
  }
  return places;
}

void Merger::add(const Recording& chunk) {
  empty_ = false;
  if (only_chunk_) merge(*std::exchange(only_chunk_, std::nullopt));
  merge(chunk);
}

void Merger::add(Recording&& chunk) {
  if (std::exchange(empty_, false) && keep_ == Keep::everything) {
    only_chunk_ = std::move(chunk);
  } else {
    add(chunk);
  }
}

void Merger::merge(const Recording& chunk) {
  const std::vector<ThreadIndex> threads = merge_threads(chunk, facts_.add(merged_, chunk));
  const std::vector<StackId> stacks = merge_stacks(chunk);
  const std::vector<LabelSetId> label_sets = merge_label_sets(chunk);
  constexpr size_t kMaxContextsOfTotals = 100'000;
  const bool drops_contexts = keep_ == Keep::totals || (keep_ == Keep::totals_by_context &&
                                                        merged_.contexts.size() > kMaxContextsOfTotals);
  const std::vector<ContextId> contexts = drops_contexts ? std::vector(chunk.contexts.size(), kNoContext)
                                                         : contexts_.intern(merged_.contexts, chunk.contexts);
  merged_.losses.insert(merged_.losses.end(), chunk.losses.begin(), chunk.losses.end());

  for (Sample sample : chunk.samples) {
    if (sample.thread != kNoThread) sample.thread = threads[sample.thread];
    sample.stack = stacks[sample.stack];
    sample.labels = label_sets[sample.labels];
    sample.context = contexts[sample.context];
    if (keep_ != Keep::everything) {
      add_to_totals(sample);
    } else {
      merged_.samples.push_back(sample);
    }
  }
  if (keep_ != Keep::everything) return;

  for (Span span : chunk.spans) {
    if (span.thread != kNoThread) span.thread = threads[span.thread];
    span.attributes = label_sets[span.attributes];
    span.context = contexts[span.context];
    merged_.spans.push_back(std::move(span));
  }
  merged_.counters.insert(merged_.counters.end(), chunk.counters.begin(), chunk.counters.end());
}

std::vector<ThreadIndex> Merger::merge_threads(const Recording& chunk,
                                               const std::vector<uint32_t>& processes) {
  std::vector<ThreadIndex> places;
  for (Thread thread : chunk.threads) {
    thread.process = processes[thread.process];
    if (keep_ != Keep::everything)
      thread.id = id_for_name_.try_emplace(thread.name, id_for_name_.size()).first->second;
    const auto [entry, added] = threads_.try_emplace({thread.process, thread.id}, threads_.size());
    if (added) merged_.threads.emplace_back();
    // A later chunk knows more of a thread, such as its name and its end.
    merged_.threads[entry->second] = std::move(thread);
    places.push_back(entry->second);
  }
  return places;
}

std::vector<StackId> Merger::merge_stacks(const Recording& chunk) {
  std::vector<FrameId> frames;
  frames.reserve(chunk.frames.size());
  for (const Frame& frame : chunk.frames) frames.push_back(frames_.intern(merged_.frames, frame));
  std::vector<StackId> places(chunk.stacks.size(), kEmptyStack);
  for (StackId id = 1; id < chunk.stacks.size(); ++id) {
    const Stack& stack = chunk.stacks[id];
    places[id] = stacks_.intern(merged_.stacks, Stack{places[stack.caller], frames[stack.frame]});
  }
  return places;
}

std::vector<LabelSetId> Merger::merge_label_sets(const Recording& chunk) {
  std::vector<LabelSetId> places;
  for (const Labels& labels : chunk.label_sets) {
    const auto [entry, added] = label_sets_.try_emplace(labels, label_sets_.size());
    if (added) merged_.label_sets.push_back(labels);
    places.push_back(entry->second);
  }
  return places;
}

size_t Merger::SampleHash::operator()(const Sample& sample) const {
  const uint64_t rest =
      uint64_t{sample.context} << 32 | uint64_t{sample.labels} << 8 | std::to_underlying(sample.event);
  return (uint64_t{sample.thread} << 32 | sample.stack) ^ rest * 0x9E3779B97F4A7C15;
}

void Merger::add_to_totals(const Sample& sample) {
  Sample key = sample;
  key.time_ns = key.weight = key.count = 0;
  const auto [entry, added] = totals_.try_emplace(key);
  if (added || merged_.samples[entry->second].count > UINT32_MAX - sample.count) {
    entry->second = merged_.samples.size();
    merged_.samples.push_back(sample);
    return;
  }
  merged_.samples[entry->second].weight += sample.weight;
  merged_.samples[entry->second].count += sample.count;
}

}  // namespace hotprobe::profile

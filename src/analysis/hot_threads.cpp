#include "analysis/hot_threads.h"

#include <algorithm>

#include <tuple>
#include <unordered_set>
#include "analysis/endpoints.h"

#include "profile/units.h"

namespace hotprobe::analysis {

using namespace profile;

void FrequentFrames::add(FrameId frame, int64_t weight) {
  if (auto* known = std::ranges::find(candidates_, frame, &Candidate::frame); known != candidates_.end()) {
    known->weight += weight;
    return;
  }
  Candidate& lightest = *std::ranges::min_element(candidates_, {}, &Candidate::weight);
  const int64_t cancelled = std::min(weight, lightest.weight);
  for (Candidate& candidate : candidates_) candidate.weight -= cancelled;
  if (weight > cancelled) lightest = {frame, weight - cancelled};
}

std::optional<FrameId> FrequentFrames::heaviest(int64_t least_weight) const {
  const Candidate& best = *std::ranges::max_element(candidates_, {}, &Candidate::weight);
  return best.weight >= least_weight ? std::optional(best.frame) : std::nullopt;
}

void ThreadTable::add(const Recording& chunk, const CallTree& tree, std::span<const StackId> nodes,
                      int64_t origin_ns) {
  std::vector<HotThread*> rows;
  rows.reserve(chunk.threads.size());
  for (const Thread& thread : chunk.threads) rows.emplace_back(&threads_[thread.id])->thread = thread;

  const bool has_cpu = std::ranges::count(chunk.events, Event::cpu) > 0;
  const bool has_wall = std::ranges::count(chunk.events, Event::wall) > 0;
  const bool has_times = unit_of(chunk, Event::cpu) == Unit::nanoseconds;
  for (const Sample& sample : chunk.samples) {
    if (sample.thread == kNoThread || !has_times) continue;
    HotThread& row = *rows[sample.thread];
    const StackId node = nodes[sample.stack];
    if (sample.event == Event::cpu) {
      row.cpu_ns += sample.weight;
      row.last_cpu_node = node;
      if (!has_wall) row.last_state = sample.state;
      // The time was used before the sample was taken.
      row.activity.add(sample.time_ns - origin_ns - sample.weight, sample.weight);
      if (node != kEmptyStack) row.cpu_leaves.add(tree.nodes()[node].frame, sample.weight);
    } else if (sample.event == Event::wall) {
      add_wall(row, sample);
      row.last_wall_node = node;
      row.last_endpoint = endpoint_of(chunk.label_sets[sample.labels]);
      if (const Labels& labels = chunk.label_sets[sample.labels]; labels.contains(kHolderLabel))
        row.last_holder = labels.at(kHolderLabel);
      row.last_state = sample.state;
      if (!has_cpu && sample.state == ThreadState::running)
        row.activity.add(sample.time_ns - origin_ns, sample.weight);
    }
  }
  if (keep_ == Keep::busiest) drop_least_busy(chunk);
}

void ThreadTable::add_wall(HotThread& row, const Sample& sample) const {
  if (sample.state == ThreadState::running) row.running_ns += sample.weight;
  if (sample.state == ThreadState::runnable) row.runnable_ns += sample.weight;
  if (sample.state == ThreadState::waiting) row.waiting_ns += sample.weight;
  if (keep_ != Keep::everything || sample.weight == 0) return;
  if (row.intervals.empty() || row.intervals.back().state != sample.state ||
      row.intervals.back().end_ns != sample.time_ns) {
    row.intervals.push_back({.start_ns = sample.time_ns, .state = sample.state});
  }
  row.intervals.back().end_ns = sample.time_ns + sample.weight;
}

void ThreadTable::drop_least_busy(const Recording& last_chunk) {
  constexpr size_t kEndedThreadsKept = 200;
  if (threads_.size() <= last_chunk.threads.size() + 2 * kEndedThreadsKept) return;
  // An ended thread can come again in the next chunk, but not once it has been missing from one.
  std::unordered_set<uint64_t> recent;
  for (const Thread& thread : last_chunk.threads) recent.insert(thread.id);
  size_t ended = 0;
  for (const HotThread* row : busiest_first()) {
    const uint64_t id = row->thread.id;
    if (!row->thread.ended || recent.contains(id) || ++ended <= kEndedThreadsKept) continue;
    ++dropped_.threads;
    dropped_.cpu_ns += row->cpu_ns;
    threads_.erase(id);
  }
}

std::vector<const HotThread*> ThreadTable::oldest_first() const {
  std::vector<const HotThread*> rows;
  rows.reserve(threads_.size());
  for (const auto& [id, row] : threads_) rows.push_back(&row);
  std::ranges::sort(rows, {},
                    [](const HotThread* row) { return std::pair(row->thread.start_ns, row->thread.id); });
  return rows;
}

std::vector<const HotThread*> ThreadTable::busiest_first() const {
  std::vector<const HotThread*> rows = oldest_first();
  std::ranges::stable_sort(rows, std::greater(), [](const HotThread* row) {
    return std::tuple(row->cpu_ns, row->running_ns, row->runnable_ns);
  });
  return rows;
}

}  // namespace hotprobe::analysis

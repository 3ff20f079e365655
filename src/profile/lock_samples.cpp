#include "profile/lock_samples.h"

#include <algorithm>

namespace hotprobe::profile {
namespace {

using Waits = std::vector<const Sample*>;  // by time

// The deepest line of source, which is the one that takes the lock.
using Site = std::pair<std::string, uint32_t>;

std::optional<Site> site_of(const Recording& chunk, StackId stack) {
  for (; stack != kEmptyStack; stack = chunk.stacks[stack].caller) {
    if (const Frame& frame = chunk.frames[chunk.stacks[stack].frame]; frame.line != 0)
      return Site(frame.file, frame.line);
  }
  return std::nullopt;
}

const Sample& nearest(const Waits& waits, int64_t time_ns) {
  const auto after = std::ranges::upper_bound(waits, time_ns, {}, &Sample::time_ns);
  if (after == waits.begin()) return **after;
  const Sample& before = *after[-1];
  return after == waits.end() || time_ns - (before.time_ns + before.weight) < (*after)->time_ns - time_ns
             ? before
             : **after;
}

}  // namespace

void label_lock_samples(Recording& chunk) {
  if (std::ranges::count(chunk.events, Event::lock) == 0) return;
  Waits all;
  for (const Sample& sample : chunk.samples) {
    if (sample.event == Event::wall && chunk.label_sets[sample.labels].contains(kHolderLabel))
      all.push_back(&sample);
  }
  std::ranges::stable_sort(all, {}, &Sample::time_ns);
  std::map<std::optional<Site>, Waits> by_site;
  std::map<ThreadIndex, Waits> by_thread;
  for (const Sample* wait : all) {
    by_thread[wait->thread].push_back(wait);
    if (const auto site = site_of(chunk, wait->stack)) by_site[site].push_back(wait);
  }

  std::map<Labels, LabelSetId> known;
  for (LabelSetId id = 0; id < chunk.label_sets.size(); ++id) known[chunk.label_sets[id]] = id;
  for (Sample& sample : chunk.samples) {
    if (sample.event != Event::lock || sample.stack == kEmptyStack) continue;
    const Sample* own = by_thread.contains(sample.thread)
                            ? &nearest(by_thread[sample.thread], sample.time_ns + sample.weight / 2)
                            : nullptr;
    if (own != nullptr && own->time_ns >= sample.time_ns && own->time_ns <= sample.time_ns + sample.weight) {
      sample.labels = own->labels;
      sample.context = own->context;
    } else if (const auto waits = by_site.find(site_of(chunk, sample.stack)); waits != by_site.end()) {
      const Labels holder{
          {kHolderLabel, chunk.label_sets[nearest(waits->second, sample.time_ns).labels].at(kHolderLabel)}};
      const auto [entry, is_new] = known.try_emplace(holder, chunk.label_sets.size());
      if (is_new) chunk.label_sets.push_back(holder);
      sample.labels = entry->second;
    }
  }
}

}  // namespace hotprobe::profile

#include "profile/lock_samples.h"

#include <algorithm>

namespace hotprobe::profile {
namespace {

// From the leaf of a wall stack to the method that takes the lock.
constexpr size_t kMaxFramesOfLock = 10;

using Waits = std::vector<const Sample*>;  // by time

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
  std::map<std::string, Waits> by_method;
  std::map<ThreadIndex, Waits> by_thread;
  for (const Sample* wait : all) {
    by_thread[wait->thread].push_back(wait);
    StackId stack = wait->stack;
    for (size_t depth = 0; depth < kMaxFramesOfLock && stack != kEmptyStack;
         ++depth, stack = chunk.stacks[stack].caller) {
      const Frame& frame = chunk.frames[chunk.stacks[stack].frame];
      by_method[frame.raw_name.substr(0, frame.raw_name.find('['))].push_back(wait);
    }
  }

  std::map<Labels, LabelSetId> known;
  for (LabelSetId id = 0; id < chunk.label_sets.size(); ++id) known[chunk.label_sets[id]] = id;
  for (Sample& sample : chunk.samples) {
    if (sample.event != Event::lock || sample.stack == kEmptyStack) continue;
    const Sample* own = by_thread.contains(sample.thread)
                            ? &nearest(by_thread[sample.thread], sample.time_ns + sample.weight / 2)
                            : nullptr;
    const std::string& method = chunk.frames[chunk.stacks[sample.stack].frame].raw_name;
    if (own != nullptr && own->time_ns >= sample.time_ns && own->time_ns <= sample.time_ns + sample.weight) {
      sample.labels = own->labels;
      sample.context = own->context;
    } else if (const auto waits = by_method.find(method.substr(0, method.find('[')));
               waits != by_method.end() && !method.empty()) {
      const Labels holder{
          {kHolderLabel, chunk.label_sets[nearest(waits->second, sample.time_ns).labels].at(kHolderLabel)}};
      const auto [entry, is_new] = known.try_emplace(holder, chunk.label_sets.size());
      if (is_new) chunk.label_sets.push_back(holder);
      sample.labels = entry->second;
    }
  }
}

}  // namespace hotprobe::profile

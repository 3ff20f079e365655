// Joins the chunks of a capture into one Recording.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "profile/interning.h"
#include "profile/recording.h"

namespace hotprobe::profile {

// Merges what does not grow with time: the time range, engine, events, processes, usage, clean-up, notes and
// the reason for being partial.
class FactMerger {
 public:
  // Returns where each of the chunk's processes is in `merged`, which must be the same at every call.
  std::vector<uint32_t> add(Recording& merged, const Recording& chunk);

 private:
  bool first_ = true;
  std::map<std::pair<uint32_t, int64_t>, uint32_t> processes_;  // by pid and start time
  std::set<std::string> notes_;
};

class Merger {
 public:
  enum class Keep : uint8_t {
    everything,
    // As totals, but the first 100,000 contexts stay, each with samples of its own.
    totals_by_context,
    // One thread for each name; one sample for each event, thread, state, stack and label set; no spans,
    // counters or contexts. Memory then does not grow with time, and a sample's time means nothing.
    totals,
  };

  explicit Merger(Keep keep = Keep::everything) : keep_(keep) {}

  // Chunks come in time order.
  void add(const Recording& chunk);
  // Spares the copy when a file has only one chunk.
  void add(Recording&& chunk);

  const Recording& merged() const { return only_chunk_ ? *only_chunk_ : merged_; }
  Recording take() && { return std::move(only_chunk_ ? *only_chunk_ : merged_); }

 private:
  struct SampleHash {
    size_t operator()(const Sample& sample) const;
  };

  void merge(const Recording& chunk);
  std::vector<ThreadIndex> merge_threads(const Recording& chunk, const std::vector<uint32_t>& processes);
  std::vector<StackId> merge_stacks(const Recording& chunk);
  std::vector<LabelSetId> merge_label_sets(const Recording& chunk);
  void add_to_totals(const Sample& sample);

  Keep keep_;
  bool empty_ = true;
  std::optional<Recording> only_chunk_;
  Recording merged_;
  FactMerger facts_;
  FrameIndex frames_;
  StackIndex stacks_;
  ContextIndex contexts_;
  std::map<std::pair<uint32_t, uint64_t>, ThreadIndex> threads_;  // by process and id
  std::map<std::string, uint64_t> id_for_name_;
  std::map<Labels, LabelSetId> label_sets_{{Labels{}, kNoLabels}};
  std::unordered_map<Sample, size_t, SampleHash> totals_;  // by a sample without time, weight and count
};

}  // namespace hotprobe::profile

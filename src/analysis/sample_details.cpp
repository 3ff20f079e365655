#include "analysis/sample_details.h"

#include <algorithm>

#include "profile/runtime_spans.h"

namespace hotprobe::analysis {

using namespace profile;

void SampleDetails::add(const Recording& chunk, const CallTree& tree, std::span<const StackId> nodes,
                        const ActivityClassifier& classifier) {
  constexpr size_t kMaxDetails = 10'000;
  for (const Sample& sample : chunk.samples) {
    const char* name = sample.event == Event::wall    ? kHolderLabel
                       : sample.event == Event::alloc ? kHeapLabel
                                                      : kMessageLabel;
    const Labels& labels = chunk.label_sets[sample.labels];
    StackId node = nodes[sample.stack];
    if (labels.empty() || !labels.contains(name) || node == kEmptyStack) continue;
    if (sample.event == Event::wall && classifier.user_node(node) != kEmptyStack)
      node = classifier.user_node(node);
    const std::tuple key(sample.event, tree.leaf(node).name(), labels.at(name));
    if (weights_.size() < kMaxDetails || weights_.contains(key)) weights_[key] += sample.weight;
  }
}

std::vector<Detail> SampleDetails::of(Event event) const {
  std::vector<Detail> rows;
  for (const auto& [key, weight] : weights_) {
    if (std::get<Event>(key) == event) rows.push_back({std::get<1>(key), std::get<2>(key), weight});
  }
  std::ranges::stable_sort(rows, std::greater(), &Detail::weight);
  return rows;
}

}  // namespace hotprobe::analysis

// What the labels of samples say beyond their endpoint.
#pragma once

#include "analysis/activity.h"

namespace hotprobe::analysis {

struct Detail {
  std::string subject;  // the allocated or thrown type, or the user's method that waits
  std::string text;     // the label's value
  int64_t weight = 0;
};

class SampleDetails {
 public:
  void add(const profile::Recording& chunk, const CallTree& tree, std::span<const profile::StackId> nodes,
           const ActivityClassifier& classifier);
  // The heaviest first. Only wall samples give lock holders here, since lock samples repeat their time.
  std::vector<Detail> of(profile::Event event) const;

 private:
  std::map<std::tuple<profile::Event, std::string, std::string>, int64_t> weights_;
};

}  // namespace hotprobe::analysis

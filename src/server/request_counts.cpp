#include "server/request_counts.h"

#include <algorithm>
#include <set>

namespace hotprobe::server {

using namespace profile;

namespace {

// Its value says what the sample's count is of.
constexpr const char* kCountLabel = "[count]";
constexpr const char* kOfRequests = "requests";
constexpr const char* kOfProfiles = "profiles";

}  // namespace

void fold_request_count(Recording& recording) {
  for (Labels& labels : recording.label_sets) labels.erase(kCountLabel);
  const std::optional<int64_t> requests = recording.usage.requests;
  if (!requests || *requests > UINT32_MAX) return;
  for (const auto& [what, count] : {std::pair{kOfRequests, *requests}, {kOfProfiles, 1}}) {
    const auto labels = static_cast<LabelSetId>(recording.label_sets.size());
    recording.label_sets.push_back({{kCountLabel, what}});
    // A query may ask for only one event.
    for (const Event event : std::set(recording.events.begin(), recording.events.end())) {
      recording.samples.push_back({.time_ns = recording.start_ns,
                                   .count = static_cast<uint32_t>(count),
                                   .labels = labels,
                                   .event = event});
    }
  }
}

void unfold_request_count(Recording& merged, int64_t profiles) {
  std::map<Event, std::map<std::string, int64_t>> counts;
  std::erase_if(merged.samples, [&](const Sample& sample) {
    const Labels& labels = merged.label_sets[sample.labels];
    const auto what = labels.find(kCountLabel);
    if (what != labels.end()) counts[sample.event][what->second] += sample.count;
    return what != labels.end();
  });
  for (Labels& labels : merged.label_sets) labels.erase(kCountLabel);
  merged.usage.requests.reset();
  for (auto& [event, sums] : counts) {
    if (sums[kOfProfiles] == profiles) merged.usage.requests = sums[kOfRequests];
  }
}

}  // namespace hotprobe::server

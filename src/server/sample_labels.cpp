#include "server/sample_labels.h"

#include <algorithm>
#include <array>
#include <utility>

#include "net/http.h"
#include "profile/dimensions.h"

namespace hotprobe::server {

using namespace profile;

namespace {

constexpr std::string_view kMarkerName = "[labels]";

bool is_marker(const Frame& frame) {
  return frame.kind == FrameKind::synthetic && frame.function == kMarkerName;
}

Frame marker_for(const Labels& labels) {
  return {.function = std::string(kMarkerName),
          .kind = FrameKind::synthetic,
          .raw_name = net::encode_query({labels.begin(), labels.end()})};
}

Labels labels_in(const Frame& marker) {
  const net::Fields fields = net::parse_query(marker.raw_name).value_or(net::Fields());
  return {fields.begin(), fields.end()};
}

}  // namespace

void fold_sample_labels(Recording& recording) {
  for (Frame& frame : recording.frames) {
    if (is_marker(frame)) frame.kind = FrameKind::unknown;
  }
  std::map<LabelSetId, FrameId> markers;
  std::map<std::pair<StackId, FrameId>, StackId> leaves;
  for (Sample& sample : recording.samples) {
    if (sample.labels == kNoLabels) continue;
    const auto [marker, new_marker] = markers.try_emplace(sample.labels, recording.frames.size());
    if (new_marker) recording.frames.push_back(marker_for(recording.label_sets[sample.labels]));
    const auto [leaf, new_leaf] = leaves.try_emplace({sample.stack, marker->second}, recording.stacks.size());
    if (new_leaf) recording.stacks.push_back({sample.stack, marker->second});
    sample.stack = leaf->second;
    sample.labels = kNoLabels;
  }
  if (std::ranges::all_of(recording.spans, [](const Span& span) { return span.attributes == kNoLabels; }))
    recording.label_sets.resize(1);
}

uint64_t cap_endpoints(Recording& recording, const Admission& admit, const Admission& admit_details) {
  std::map<FrameId, uint64_t> counts;
  for (const Sample& sample : recording.samples) {
    const FrameId leaf = recording.stacks[sample.stack].frame;
    if (sample.stack != kEmptyStack && is_marker(recording.frames[leaf])) counts[leaf] += sample.count;
  }
  std::vector<std::pair<FrameId, uint64_t>> markers(counts.begin(), counts.end());
  std::ranges::stable_sort(markers, std::greater(), [](const auto& marker) { return marker.second; });

  uint64_t capped = 0;
  for (const auto& [id, count] : markers) {
    Labels labels = labels_in(recording.frames[id]);
    const Labels details = take_details(labels);
    const bool fits = !labels.contains(kPathLabel) ||
                      admit(fmt::format("{} {}", labels.contains(kMethodLabel) ? labels.at(kMethodLabel) : "",
                                        labels.at(kPathLabel)));
    if (fits && (details.empty() || admit_details(recording.frames[id].raw_name))) continue;
    recording.frames[id] = marker_for(fits ? labels : overflow_of(labels));
    capped += count;
  }
  return capped;
}

void unfold_sample_labels(Recording& recording) {
  if (std::ranges::none_of(recording.frames, is_marker)) return;
  struct Place {
    uint32_t id = 0;
    std::optional<LabelSetId> labels;
  };
  std::map<Labels, LabelSetId> label_ids{{{}, kNoLabels}};
  std::vector<Place> frames;
  frames.reserve(recording.frames.size());
  for (Frame& frame : std::exchange(recording.frames, {})) {
    if (is_marker(frame)) {
      const auto [entry, added] = label_ids.try_emplace(labels_in(frame), recording.label_sets.size());
      if (added) recording.label_sets.push_back(entry->first);
      frames.push_back({.labels = entry->second});
    } else {
      frames.push_back({.id = static_cast<FrameId>(recording.frames.size())});
      recording.frames.push_back(std::move(frame));
    }
  }

  const std::vector<Stack> folded = std::exchange(recording.stacks, {Stack{}});
  std::vector<Place> stacks(folded.size());
  for (StackId id = 1; id < folded.size(); ++id) {
    const Place& frame = frames[folded[id].frame];
    const StackId caller = stacks[folded[id].caller].id;
    stacks[id] = {frame.labels ? caller : static_cast<StackId>(recording.stacks.size()), frame.labels};
    if (!frame.labels) recording.stacks.push_back({caller, frame.id});
  }
  for (Sample& sample : recording.samples) {
    sample.labels = stacks[sample.stack].labels.value_or(kNoLabels);
    sample.stack = stacks[sample.stack].id;
  }
}

}  // namespace hotprobe::server

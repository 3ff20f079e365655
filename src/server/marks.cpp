#include "server/marks.h"

#include <algorithm>
#include <array>
#include <utility>

#include "analysis/gc_totals.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/marks.h"

namespace hotprobe::server {

using namespace profile;

namespace {

// Its value is the time.
constexpr const char* kMarkLabel = "[mark]";
constexpr std::array kLabelsOfMark{"pod", "host", "pid"};
constexpr size_t kMaxMarksOfProfile = 8;
constexpr size_t kMaxMarkBytes = 300;

}  // namespace

void fold_marks(Recording& recording, const Labels& series_labels) {
  for (Labels& labels : recording.label_sets) labels.erase(kMarkLabel);
  size_t count = 0;
  for (const Span& span : recording.spans) {
    if (span.name != kTriggerSpan || ++count > kMaxMarksOfProfile) continue;
    Labels labels{{kMarkLabel, std::to_string(span.start_ns / kSecond)}};
    for (const char* name : {kTriggerRule, kTriggerCause})
      labels[name] = valid_utf8(
          analysis::attribute_text(recording.label_sets[span.attributes], name).substr(0, kMaxMarkBytes));
    for (const char* name : kLabelsOfMark) {
      if (series_labels.contains(name)) labels[name] = series_labels.at(name);
    }
    recording.samples.push_back(
        {.time_ns = recording.start_ns, .labels = static_cast<LabelSetId>(recording.label_sets.size())});
    recording.label_sets.push_back(std::move(labels));
  }
}

std::set<Mark> unfold_marks(Recording& merged) {
  std::erase_if(merged.samples,
                [&](const Sample& sample) { return merged.label_sets[sample.labels].contains(kMarkLabel); });
  std::set<Mark> marks;
  for (Labels& labels : merged.label_sets) {
    if (!labels.contains(kMarkLabel)) continue;
    Mark mark{parse_number<int64_t>(labels[kMarkLabel]).value_or(0), labels[kTriggerRule],
              labels[kTriggerCause], std::exchange(labels, {})};
    for (const char* name : {kMarkLabel, kTriggerRule, kTriggerCause}) mark.labels.erase(name);
    marks.insert(std::move(mark));
  }
  return marks;
}

}  // namespace hotprobe::server

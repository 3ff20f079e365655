#include "profile/redact.h"

#include <utility>

#include "base/secrets.h"
#include "profile/endpoint_path.h"

namespace hotprobe::profile {
namespace {

bool replace(std::string& text, std::string redacted) {
  text.swap(redacted);
  return text != redacted;
}

// A trace names the span of a request "GET /path".
bool fold_span_name(std::string& name) {
  const size_t gap = name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (gap == 0 || gap == std::string::npos || name.compare(gap, 2, " /") != 0) return false;
  return replace(name, name.substr(0, gap + 1) + fold_path(std::string_view(name).substr(gap + 1)));
}

void join_equal_label_sets(Recording& recording) {
  std::map<Labels, LabelSetId> ids;
  std::vector<LabelSetId> places;
  places.reserve(recording.label_sets.size());
  for (Labels& labels : std::exchange(recording.label_sets, {})) {
    const auto [entry, added] = ids.try_emplace(labels, recording.label_sets.size());
    if (added) recording.label_sets.push_back(std::move(labels));
    places.push_back(entry->second);
  }
  for (Sample& sample : recording.samples) sample.labels = places[sample.labels];
  for (Span& span : recording.spans) span.attributes = places[span.attributes];
}

}  // namespace

bool redact(Recording& recording) {
  bool changed = false;
  for (Labels& labels : recording.label_sets) {
    if (const auto path = labels.find(kPathLabel); path != labels.end() && !labels.contains(kRoutedLabel))
      changed |= replace(path->second, fold_path(path->second));
  }
  if (changed) join_equal_label_sets(recording);
  for (Span& span : recording.spans) {
    if (!recording.label_sets[span.attributes].contains(kRoutedLabel)) changed |= fold_span_name(span.name);
  }
  for (Process& process : recording.processes)
    changed |= replace(process.command, mask_command(std::string_view(process.command)));
  return changed;
}

}  // namespace hotprobe::profile

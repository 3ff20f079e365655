#include "formats/html_payload.h"

#include <algorithm>
#include <map>

#include "analysis/activity.h"
#include "base/bytes.h"
#include "formats/gzip.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

// Higher levels take twice the time for a few percent.
constexpr int kGzipLevel = 3;
constexpr uint32_t kNotSampled = UINT32_MAX;

void append_signed(std::string& out, int64_t value) {
  append_uleb128(out, static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
}

bool has_times(const Recording& recording) {
  return recording.end_ns > recording.start_ns &&
         std::ranges::any_of(recording.samples, [&](const Sample& sample) {
           return sample.thread != kNoThread && sample.time_ns + sample.weight > recording.start_ns &&
                  (sample.event == Event::wall || sample.time_ns > recording.start_ns);
         });
}

std::vector<HtmlSeries> series_of(const Recording& recording) {
  std::map<std::pair<Event, ThreadIndex>, std::vector<const Sample*>> groups;
  for (const Sample& sample : recording.samples) groups[{sample.event, sample.thread}].push_back(&sample);
  std::vector<HtmlSeries> series;
  series.reserve(groups.size());
  for (auto& [key, samples] : groups) series.push_back({key.first, key.second, std::move(samples)});
  return series;
}

// Few nodes of the tree are ever a sample's leaf, and numbering only those makes the largest column smaller.
struct Leaves {
  std::vector<StackId> nodes;
  std::vector<uint32_t> number_of_node;
};

Leaves leaves_of(const analysis::CallTree& tree, std::span<const HtmlProfile> profiles) {
  Leaves leaves{.number_of_node = std::vector(tree.nodes().size(), kNotSampled)};
  for (const HtmlProfile& each : profiles) {
    for (const Sample& sample : each.subject->recording->samples)
      leaves.number_of_node[each.nodes[sample.stack]] = 0;
  }
  for (StackId node = 0; node < tree.nodes().size(); ++node) {
    if (leaves.number_of_node[node] == kNotSampled) continue;
    leaves.number_of_node[node] = leaves.nodes.size();
    leaves.nodes.push_back(node);
  }
  return leaves;
}

void append_stacks(std::string& out, const analysis::CallTree& tree, const Leaves& leaves) {
  const std::vector<Stack>& nodes = tree.nodes();
  analysis::ActivityClassifier classifier;
  classifier.update(tree);
  for (StackId id = 1; id < nodes.size(); ++id) append_uleb128(out, id - nodes[id].caller);
  for (StackId id = 1; id < nodes.size(); ++id) append_uleb128(out, nodes[id].frame);
  for (StackId id = 1; id < nodes.size(); ++id) append_uleb128(out, classifier.is_idle_fragment(id) ? 1 : 0);
  StackId last = kEmptyStack;
  for (const StackId node : leaves.nodes) append_uleb128(out, node - std::exchange(last, node));
}

void append_times(std::string& out, const HtmlSeries& series, const HtmlProfile& owner) {
  int64_t last = 0;
  for (const Sample* sample : series.samples) {
    const int64_t time =
        owner.timed ? (sample->time_ns - owner.subject->recording->start_ns) / series.time_unit_ns() : last;
    append_signed(out, time - last);
    last = owner.timed && series.event == Event::wall ? time + sample->weight : time;
  }
}

void append_samples(std::string& out, const HtmlProfile& owner, const Leaves& leaves) {
  const auto column = [&](const auto& value_of) {
    for (const HtmlSeries& series : owner.series) {
      for (const Sample* sample : series.samples) append_uleb128(out, value_of(*sample));
    }
  };
  column([&](const Sample& sample) { return leaves.number_of_node[owner.nodes[sample.stack]]; });
  for (const HtmlSeries& series : owner.series) {
    int64_t last = 0;
    for (const Sample* sample : series.samples)
      append_signed(out, sample->weight - std::exchange(last, sample->weight));
  }
  for (const HtmlSeries& series : owner.series) append_times(out, series, owner);
  column([](const Sample& sample) { return sample.count; });
  column([](const Sample& sample) { return static_cast<uint8_t>(sample.state); });
}

}  // namespace

Result<std::string> html_payload(std::span<const HtmlSubject> subjects, std::optional<Event> first_event) {
  analysis::CallTree tree(analysis::CallTree::Detail::lines);
  std::vector<HtmlProfile> profiles;
  for (const HtmlSubject& subject : subjects) {
    const Recording& recording = *subject.recording;
    // A comparison has no timeline.
    const bool timed = subjects.size() == 1 && has_times(recording);
    profiles.push_back({&subject, timed, series_of(recording), tree.add(recording)});
  }
  const Leaves leaves = leaves_of(tree, profiles);
  const std::string header = html_header(tree, leaves.nodes.size(), profiles, first_event);

  std::string bytes;
  append_uleb128(bytes, header.size());
  bytes += header;
  append_stacks(bytes, tree, leaves);
  for (const HtmlProfile& each : profiles) append_samples(bytes, each, leaves);
  return gzip(bytes, kGzipLevel);
}

}  // namespace hotprobe::formats

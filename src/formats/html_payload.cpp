#include "formats/html_payload.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <utility>

#include "analysis/activity.h"
#include "analysis/endpoints.h"
#include "base/bytes.h"
#include "formats/gzip.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

// The columns hold few repeats, so higher levels gain little for their time.
constexpr int kGzipLevel = 1;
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

std::vector<std::string> endpoints_of(const Recording& recording) {
  std::vector<std::string> names(recording.label_sets.size());
  for (const Sample& sample : recording.samples) {
    if (sample.labels != kNoLabels && names[sample.labels].empty())
      names[sample.labels] = analysis::endpoint_of(recording.label_sets[sample.labels]);
  }
  if (std::ranges::all_of(names, &std::string::empty)) names.clear();
  return names;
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
  for (StackId id = 1; id < nodes.size(); ++id)
    append_uleb128(out, classifier.seeks_work(id) ? 2 : classifier.is_idle_fragment(id) ? 1 : 0);
  StackId last = kEmptyStack;
  for (const StackId node : leaves.nodes) append_uleb128(out, node - std::exchange(last, node));
}

class SeriesWriter {
 public:
  enum Column : uint8_t { kLeaf, kWeight, kTime, kCount, kState, kLabels, kRequest, kColumns };

  void add(const Sample& sample, uint32_t leaf, std::optional<int64_t> time_ns, uint32_t request) {
    series_.event = sample.event;
    series_.thread = sample.thread;
    ++series_.length;
    const int64_t time = time_ns ? *time_ns / series_.time_unit_ns() : 0;
    append_uleb128(columns_[kLeaf], leaf);
    append_signed(columns_[kWeight], sample.weight - std::exchange(last_weight_, sample.weight));
    append_signed(columns_[kTime], time - last_time_);
    append_uleb128(columns_[kCount], sample.count);
    append_uleb128(columns_[kState], std::to_underlying(sample.state));
    append_uleb128(columns_[kLabels], sample.labels);
    append_uleb128(columns_[kRequest], request);
    last_time_ = time_ns && sample.event == Event::wall ? time + sample.weight : time;
  }

  const HtmlSeries& series() const { return series_; }
  const std::string& column(size_t index) const { return columns_[index]; }

 private:
  HtmlSeries series_;
  std::array<std::string, kColumns> columns_;
  int64_t last_weight_ = 0;
  int64_t last_time_ = 0;
};

// By context: one more than its request's place among the slowest, or 0.
std::vector<uint32_t> request_numbers(const HtmlProfile& profile) {
  const Recording& recording = *profile.subject->recording;
  std::unordered_map<std::string_view, uint32_t> listed;
  for (uint32_t number = 0; const analysis::TimedRequest& request : profile.requests)
    listed[request.context.span_id] = ++number;
  std::vector<uint32_t> numbers(recording.contexts.size());
  for (ContextId id = 1; id < numbers.size(); ++id) {
    const auto found = listed.find(recording.contexts[id].span_id);
    numbers[id] = found != listed.end() ? found->second : numbers[recording.contexts[id].parent];
  }
  return numbers;
}

// Also fills profile.series.
void append_samples(std::string& out, HtmlProfile& profile, const Leaves& leaves) {
  const Recording& recording = *profile.subject->recording;
  std::map<std::pair<Event, ThreadIndex>, SeriesWriter> writers;
  const std::vector<uint32_t> requests = request_numbers(profile);
  for (const Sample& sample : recording.samples) {
    writers[{sample.event, sample.thread}].add(
        sample, leaves.number_of_node[profile.nodes[sample.stack]],
        profile.timed ? std::optional(sample.time_ns - recording.start_ns) : std::nullopt,
        requests[sample.context]);
  }
  for (const auto& [key, writer] : writers) profile.series.push_back(writer.series());
  // Like values side by side compress best.
  for (size_t column = 0; column < SeriesWriter::kColumns; ++column) {
    if (column == SeriesWriter::kLabels && profile.endpoints.empty()) continue;
    if (column == SeriesWriter::kRequest && profile.requests.empty()) continue;
    for (const auto& [key, writer] : writers) out += writer.column(column);
  }
}

}  // namespace

Result<std::string> html_payload(std::span<const HtmlSubject> subjects, analysis::FrameRules rules,
                                 std::optional<Event> first_event) {
  analysis::CallTree tree(rules, analysis::CallTree::Detail::lines);
  std::vector<HtmlProfile> profiles;
  for (const HtmlSubject& subject : subjects) {
    const Recording& recording = *subject.recording;
    // A comparison has no timeline.
    const bool timed = subjects.size() == 1 && has_times(recording);
    auto summary =
        std::make_unique<analysis::Summary>(rules, analysis::SummaryOptions{.only_findings = true});
    summary->add(recording);
    std::vector<analysis::TimedRequest> requests;
    if (subjects.size() == 1) requests = summary->requests().slowest_first();
    profiles.push_back({&subject,
                        timed,
                        {},
                        tree.add(recording),
                        endpoints_of(recording),
                        std::move(summary),
                        std::move(requests)});
  }
  const Leaves leaves = leaves_of(tree, profiles);
  std::string columns;
  append_stacks(columns, tree, leaves);
  for (HtmlProfile& each : profiles) append_samples(columns, each, leaves);
  return html_payload(html_header(tree, leaves.nodes.size(), profiles, first_event), columns);
}

Result<std::string> html_payload(std::string_view header, std::string_view columns) {
  std::string bytes;
  append_uleb128(bytes, header.size());
  bytes.append(header).append(columns);
  return gzip(bytes, kGzipLevel);
}

}  // namespace hotprobe::formats

#include "formats/speedscope.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "analysis/call_tree.h"
#include "base/encoding.h"
#include "formats/run_list.h"
#include "profile/merger.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

using ThreadId = std::pair<uint32_t, uint64_t>;  // its process and its own id
constexpr ThreadId kNoThreadId{UINT32_MAX, 0};

struct EventRuns {
  std::map<ThreadId, RunList> threads;
  std::vector<int64_t> totals;  // by node
};

// Consecutive samples share most of their frames, so only the end of the text is made anew.
class StackText {
 public:
  explicit StackText(const analysis::CallTree& tree)
      : tree_(tree), unknown_(fmt::format(",[{}]", tree.frames().size())) {}

  // With a comma before it.
  std::string_view of(StackId node) {
    if (node == kEmptyStack) return unknown_;
    const size_t depth = tree_.depth(node);
    size_t shared = depth;
    const size_t known = path_.size();
    path_.resize(depth);
    for (StackId at = node; shared > 0 && (shared > known || path_[shared - 1].node != at);
         at = tree_.nodes()[at].caller)
      path_[--shared].node = at;
    constexpr size_t kMaxDigits = 10;
    text_.resize(std::max(text_.size(), 2 + depth * (kMaxDigits + 1)));
    size_t end = shared == 0 ? 2 : path_[shared - 1].end;
    if (shared > 0) text_[end - 1] = ',';
    for (Level& level : std::span(path_).subspan(shared)) {
      end = std::to_chars(&text_[end], &text_[end + kMaxDigits], tree_.nodes()[level.node].frame).ptr -
            text_.data();
      text_[end++] = ',';
      level.end = end;
    }
    text_[end - 1] = ']';
    return std::string_view(text_).substr(0, end);
  }

 private:
  struct Level {
    StackId node = kEmptyStack;
    size_t end = 0;  // of its text, with the character after it
  };

  const analysis::CallTree& tree_;
  std::string unknown_;
  std::vector<Level> path_;
  std::string text_ = ",[";
};

}  // namespace

struct SpeedscopeWriter::State {
  using Visitor = std::function<void(StackId node, int64_t weight)>;

  Result<> add(const Recording& chunk) {
    const std::vector<uint32_t> processes = fact_merger.add(facts, chunk);
    const std::vector<StackId> nodes = tree.add(chunk);
    const auto id_of = [&](ThreadIndex index) {
      return index == kNoThread ? kNoThreadId
                                : ThreadId(processes[chunk.threads[index].process], chunk.threads[index].id);
    };
    for (const Sample& sample : chunk.samples) {
      if (sample.weight <= 0 || only.value_or(sample.event) != sample.event) continue;
      EventRuns& runs = events[sample.event];
      runs.totals.resize(tree.nodes().size());
      runs.totals[nodes[sample.stack]] += sample.weight;
      HP_CHECK(runs.threads[id_of(sample.thread)].add(nodes[sample.stack], sample.weight, spill));
    }
    for (ThreadIndex index = 0; index < chunk.threads.size(); ++index)
      titles[id_of(index)] = thread_title(chunk, index);
    return {};
  }

  // speedscope cannot merge threads itself, and a server's work is spread over many.
  Result<> write_event(Event event, const EventRuns& runs, BufferedSink& out) const {
    std::vector<std::pair<ThreadId, const RunList*>> threads;
    int64_t total = 0;
    for (const auto& [id, list] : runs.threads) {
      threads.emplace_back(id, &list);
      total += list.total();
    }
    std::ranges::stable_sort(threads, std::greater(),
                             [](const auto& thread) { return thread.second->total(); });
    const auto visit_totals = [&](const Visitor& visit) -> Result<> {
      for (StackId node = 0; node < runs.totals.size(); ++node) {
        if (runs.totals[node] > 0) visit(node, runs.totals[node]);
      }
      return {};
    };
    if (threads.size() != 1) HP_CHECK(write_profile(event, "all threads", total, visit_totals, out));
    for (const auto& thread : threads) {
      if (threads.size() > 1) out.write(",\n");
      const std::string title = thread.first != kNoThreadId ? titles.at(thread.first)
                                : titles.empty()            ? "all threads"
                                                            : "unknown thread";
      const auto visit_runs = [&](const Visitor& visit) { return thread.second->for_each(spill, visit); };
      HP_CHECK(write_profile(event, title, thread.second->total(), visit_runs, out));
    }
    return {};
  }

  Result<> write_profile(Event event, std::string_view title, int64_t total,
                         const std::function<Result<>(const Visitor&)>& visit_all, BufferedSink& out) const {
    const Unit unit = unit_of(facts, event);
    out.write(
        fmt::format(R"({{"type":"sampled","name":{},"unit":"{}","startValue":0,"endValue":{},"samples":[)",
                    json_string(fmt::format("{}: {}", to_string(event), title)),
                    unit == Unit::count ? "none" : to_string(unit), total));
    size_t skipped = 1;  // the first comma
    StackText text(tree);
    HP_CHECK(visit_all(
        [&](StackId node, int64_t) { out.write(text.of(node).substr(std::exchange(skipped, 0))); }));
    out.write("],\"weights\":[");
    skipped = 1;
    const Visitor write_weight = [&](StackId, int64_t weight) {
      std::array<char, 24> digits{','};
      out.write({&digits[std::exchange(skipped, 0)], std::to_chars(&digits[1], &digits.back(), weight).ptr});
    };
    HP_CHECK(visit_all(write_weight));
    out.write("]}");
    return {};
  }

  std::optional<Event> only;
  Recording facts;
  FactMerger fact_merger;
  analysis::CallTree tree{analysis::FrameRules()};
  std::map<Event, EventRuns> events;
  std::map<ThreadId, std::string> titles;
  Spill spill;
  Result<> status;
};

SpeedscopeWriter::SpeedscopeWriter(std::optional<Event> only) : state_(std::make_unique<State>()) {
  state_->only = only;
}

SpeedscopeWriter::~SpeedscopeWriter() = default;

void SpeedscopeWriter::add(const Recording& chunk) {
  if (state_->status) state_->status = state_->add(chunk);
}

Result<> SpeedscopeWriter::write(const Sink& sink) const {
  HP_CHECK(state_->status);
  BufferedSink out(sink);
  out.write(fmt::format(R"({{"$schema":"https://www.speedscope.app/file-format-schema.json",)"
                        R"("exporter":"hotprobe","name":{},"activeProfileIndex":0,"shared":{{"frames":[)",
                        json_string(recording_title(state_->facts))));
  for (const Frame& frame : state_->tree.frames()) {
    const std::string& place = frame.file.empty() ? frame.module : frame.file;
    out.write(fmt::format("{{\"name\":{},\"file\":{}}},\n", json_string(frame.name()), json_string(place)));
  }
  out.write(fmt::format(R"({{"name":"{}"}}]}},"profiles":[)", kUnknownName));
  if (state_->events.empty()) HP_CHECK(state_->write_event(state_->only.value_or(Event::cpu), {}, out));
  std::string_view separator;
  for (const auto& [event, runs] : state_->events) {
    out.write(std::exchange(separator, ",\n"));
    HP_CHECK(state_->write_event(event, runs, out));
  }
  out.write("]}\n");
  return out.finish();
}

Result<> write_speedscope(const Recording& recording, std::optional<Event> event, const Sink& sink) {
  SpeedscopeWriter writer(event);
  writer.add(recording);
  return writer.write(sink);
}

}  // namespace hotprobe::formats

#include "analysis/call_digest.h"

#include <unordered_map>

#include "base/clock.h"
#include "base/text.h"
#include "profile/call_spans.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr int64_t kWindowNs = 50 * kMillisecond;

// In each window of a thread, one sample for each stack and label set, laid end to end.
std::vector<Sample> add_up(const Recording& chunk) {
  struct Window {
    std::vector<Sample> samples;
    std::unordered_map<uint64_t, size_t> places;
  };
  std::vector<Sample> sums;
  const auto close = [&](Window& window) {
    for (size_t i = 1; i < window.samples.size(); ++i)
      window.samples[i].time_ns = window.samples[i - 1].time_ns + window.samples[i - 1].weight;
    sums.insert(sums.end(), window.samples.begin(), window.samples.end());
    window = {};
  };
  std::vector<Window> windows(chunk.threads.size());
  for (const Sample& sample : chunk.samples) {
    if (sample.event != Event::wall || sample.thread == kNoThread) {
      sums.push_back(sample);
      continue;
    }
    Window& window = windows[sample.thread];
    if (!window.samples.empty() &&
        sample.time_ns + sample.weight - window.samples.front().time_ns > kWindowNs)
      close(window);
    const auto [place, is_new] =
        window.places.try_emplace(uint64_t{sample.stack} << 32 | sample.labels, window.samples.size());
    if (is_new) {
      window.samples.push_back(sample);
    } else {
      window.samples[place->second].weight += sample.weight;
      window.samples[place->second].count += sample.count;
    }
  }
  for (Window& window : windows) close(window);
  return sums;
}

// Takes from `all` the label sets that the chunk uses.
void take_label_sets(Recording& chunk, const std::vector<Labels>& all) {
  std::vector<LabelSetId> places(all.size(), kNoLabels);
  const auto take = [&](LabelSetId& id) {
    if (id != kNoLabels && places[id] == kNoLabels) {
      places[id] = chunk.label_sets.size();
      chunk.label_sets.push_back(all[id]);
    }
    id = places[id];
  };
  for (Sample& sample : chunk.samples) take(sample.labels);
  for (Span& span : chunk.spans) take(span.attributes);
}

}  // namespace

bool CallDigest::Kept::operator<(const Kept& other) const {
  return length_ns() != other.length_ns() ? length_ns() > other.length_ns() : number < other.number;
}

std::vector<ThreadIndex> CallDigest::keep_threads(const Recording& chunk) {
  std::vector<ThreadIndex> places;
  for (Thread thread : chunk.threads) {
    const Process& process = chunk.processes[thread.process];
    const auto known = std::ranges::find_if(last_.processes, [&](const Process& other) {
      return other.pid == process.pid && other.start_ns == process.start_ns;
    });
    thread.process = known - last_.processes.begin();
    last_.processes.resize(std::max<size_t>(last_.processes.size(), thread.process + 1));
    last_.processes[thread.process] = process;
    const auto [place, is_new] = threads_.try_emplace({thread.process, thread.id}, threads_.size());
    if (is_new) last_.threads.emplace_back();
    last_.threads[place->second] = std::move(thread);
    places.push_back(place->second);
  }
  return places;
}

void CallDigest::keep_calls(const Recording& chunk) {
  const std::vector<ThreadIndex> threads = keep_threads(chunk);
  std::vector<std::shared_ptr<const Labels>> label_sets(chunk.label_sets.size());
  for (const Span& span : chunk.spans) {
    if (!is_call(chunk, span)) continue;
    ++calls_;
    if (kept_.size() == most_calls_) {
      if (kept_.empty() || span.end_ns - span.start_ns <= kept_.front().length_ns()) continue;
      std::pop_heap(kept_.begin(), kept_.end());
      kept_.pop_back();
    }
    auto& attributes = label_sets[span.attributes];
    if (!attributes) attributes = std::make_shared<const Labels>(chunk.label_sets[span.attributes]);
    kept_.push_back({calls_, span, attributes});
    kept_.back().span.thread = threads[span.thread];
    std::push_heap(kept_.begin(), kept_.end());
  }
}

Recording CallDigest::add(const Recording& chunk) {
  keep_calls(chunk);
  last_.start_ns = last_.end_ns = chunk.end_ns;
  Recording rest = chunk;
  std::erase_if(rest.spans, [&](const Span& span) { return is_call(chunk, span); });
  if (calls_ > most_calls_) rest.samples = add_up(chunk);
  rest.label_sets = {Labels{}};
  take_label_sets(rest, chunk.label_sets);
  return rest;
}

Recording CallDigest::finish() {
  std::ranges::sort(kept_, {}, &Kept::number);
  std::map<const Labels*, LabelSetId> places;
  for (Kept& kept : kept_) {
    const auto [place, is_new] = places.try_emplace(kept.attributes.get(), last_.label_sets.size());
    if (is_new) last_.label_sets.push_back(*kept.attributes);
    kept.span.attributes = place->second;
    last_.spans.push_back(std::move(kept.span));
  }
  if (!kept_.empty() && calls_ > kept_.size()) {
    last_.notes.emplace_back(
        fmt::format("the times of all {} calls are counted, and the chart has the {} longest; a .trace.json "
                    "file has each one",
                    format_count(static_cast<int64_t>(calls_)), format_count(std::ssize(kept_))));
  }
  kept_ = std::vector<Kept>();
  return std::move(last_);
}

}  // namespace hotprobe::analysis

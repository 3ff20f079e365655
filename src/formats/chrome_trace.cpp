#include "formats/chrome_trace.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/call_tree.h"
#include "formats/chrome_calls.h"
#include "formats/chrome_events.h"
#include "profile/calls.h"
#include "profile/request_spans.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

using chrome::kFirstMadeUpId;
using chrome::microseconds;

class TraceWriter {
 public:
  TraceWriter(const Recording& recording, const Sink& sink)
      : recording_(recording), nodes_(tree_.add(recording)), out_(sink) {
    for (const Frame& frame : tree_.frames()) {
      frame_fields_.push_back(
          fmt::format(R"("name":{},"cat":"{}")", json_string(frame.name()), to_string(frame.kind)));
    }
    std::set<uint32_t> taken{0};
    for (const Thread& thread : recording.threads) {
      tids_.push_back(taken.insert(thread.os_id).second ? thread.os_id : kFirstMadeUpId + 1 + tids_.size());
    }
  }

  Result<> write(const std::vector<Event>& events) {
    out_.write(chrome::kStart);
    write_samples(events, recording_.processes.empty() ? 1 : recording_.processes.front().pid);
    out_.write(chrome::kEnd);
    return out_.finish();
  }

 private:
  void write_samples(const std::vector<Event>& events, uint64_t pid) {
    write_spans_and_counters(pid);
    for (const Event event : events) {
      write_name("process_name", pid, 0,
                 fmt::format("{}: {}", to_string(event), recording_title(recording_)));
      for (const auto& [thread, samples] : samples_by_thread(recording_, event)) {
        write_name("thread_name", pid, tid_of(thread), thread_title(recording_, thread));
        write_lane(fmt::format(R"("pid":{},"tid":{})", pid, tid_of(thread)), samples);
      }
      pid += kFirstMadeUpId;
    }
  }

  uint64_t tid_of(ThreadIndex thread) const { return thread == kNoThread ? kFirstMadeUpId : tids_[thread]; }

  void write_event(std::initializer_list<std::string_view> pieces) {
    out_.write(std::exchange(separator_, ",\n"));
    for (const std::string_view piece : pieces) out_.write(piece);
  }

  void write_name(std::string_view what, uint64_t pid, uint64_t tid, std::string_view name) {
    write_event({chrome::name_event(what, pid, tid, name)});
  }

  // Requests overlap, and the spans of one lane must nest. So each takes the first lane that is free, and its
  // queries, which follow it, go there too.
  std::string request_lane(const Span& span) {
    if (recording_.label_sets[span.attributes].at(kActivity) != kQueryActivity ||
        span.context == kNoContext) {
      last_request_lane_ =
          std::ranges::find_if(request_lane_ends_, [&](int64_t end_ns) { return end_ns <= span.start_ns; }) -
          request_lane_ends_.begin();
      request_lane_ends_.resize(std::max(request_lane_ends_.size(), last_request_lane_ + 1));
      request_lane_ends_[last_request_lane_] = span.end_ns;
    }
    return fmt::format("requests {}", last_request_lane_ + 1);
  }

  // On lanes of their own, because they need not nest with the sampled frames.
  void write_spans_and_counters(uint64_t pid) {
    std::map<std::string, uint64_t> lanes;
    for (const Span& span : recording_.spans) {
      const Labels& attributes = recording_.label_sets[span.attributes];
      const std::string title = is_request_or_query(attributes) ? request_lane(span)
                                : span.thread != kNoThread
                                    ? "runtime on " + thread_title(recording_, span.thread)
                                : span.name == kGcSpan ? "collections"
                                                       : "runtime";
      const auto [lane, is_new] = lanes.try_emplace(title, kFirstMadeUpId + 1 + tids_.size() + lanes.size());
      if (is_new) write_name("thread_name", pid, lane->second, title);
      write_event({chrome::span_event(span, "span", pid, lane->second, recording_.start_ns,
                                      chrome::arguments_of(recording_.label_sets[span.attributes]))});
    }
    for (const Counter& counter : recording_.counters) {
      if (!std::isfinite(counter.value)) continue;
      write_event({fmt::format(R"({{"ph":"C","name":{},"pid":{},"tid":0,"ts":{},"args":{{"value":{}}}}})",
                               json_string(counter.name), pid,
                               microseconds(counter.time_ns - recording_.start_ns), counter.value)});
    }
  }

  // Every sample is as long as its weight. Samples that nearly touch are joined, so that a frame stays open.
  void write_lane(const std::string& lane, const SampleList& samples) {
    StackId open = kEmptyStack;
    int64_t cursor_ns = 0;
    for (const Sample* sample : samples) {
      if (out_.failed()) return;
      const int64_t time_ns = sample->time_ns - recording_.start_ns;
      if (time_ns > cursor_ns + (sample->event == Event::wall ? 0 : sample->weight / 2)) {
        change_stack(lane, cursor_ns, std::exchange(open, kEmptyStack), kEmptyStack);
        cursor_ns = time_ns;
      }
      change_stack(lane, cursor_ns, std::exchange(open, nodes_[sample->stack]), nodes_[sample->stack]);
      const bool starts_early = sample->event == Event::wall && time_ns < 0;
      cursor_ns += starts_early ? std::max<int64_t>(0, time_ns + sample->weight) : sample->weight;
    }
    change_stack(lane, cursor_ns, open, kEmptyStack);
  }

  void change_stack(const std::string& lane, int64_t time_ns, StackId from, StackId to) {
    if (from == to) return;
    const std::string tail = fmt::format(R"(,{},"ts":{}}})", lane, microseconds(time_ns));
    std::vector<FrameId> entered;
    while (from != to) {
      if (tree_.depth(from) >= tree_.depth(to)) {
        write_event({R"({"ph":"E",)", frame_fields_[tree_.nodes()[from].frame], tail});
        from = tree_.nodes()[from].caller;
      } else {
        entered.push_back(tree_.nodes()[to].frame);
        to = tree_.nodes()[to].caller;
      }
    }
    for (; !entered.empty(); entered.pop_back())
      write_event({R"({"ph":"B",)", frame_fields_[entered.back()], tail});
  }

  const Recording& recording_;
  std::vector<int64_t> request_lane_ends_;
  size_t last_request_lane_ = 0;
  analysis::CallTree tree_{analysis::FrameRules()};
  std::vector<StackId> nodes_;
  std::vector<std::string> frame_fields_;
  std::vector<uint64_t> tids_;
  BufferedSink out_;
  std::string_view separator_;
};

}  // namespace

Result<> write_chrome_trace(const Recording& recording, std::optional<Event> event, const Sink& sink) {
  if (holds_calls(recording)) {
    ChromeCallWriter writer;
    HP_CHECK(writer.add(recording, sink));
    return writer.finish(sink);
  }
  std::vector<Event> events = events_to_write(recording, event);
  std::erase_if(events, [&](Event each) { return unit_of(recording, each) != Unit::nanoseconds; });
  if ((events.empty() && (event || recording.spans.empty())) ||
      (recording.threads.empty() && !recording.samples.empty())) {
    return fail_with_fix("a Chrome trace needs times, and these samples have none",
                         "write .speedscope.json or .html");
  }
  return TraceWriter(recording, sink).write(events);
}

}  // namespace hotprobe::formats

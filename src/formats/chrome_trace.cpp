#include "formats/chrome_trace.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/call_tree.h"
#include "base/clock.h"
#include "base/encoding.h"
#include "profile/calls.h"
#include "profile/runtime_spans.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

// Linux hands out no id from here on, so those that we make up cannot clash.
constexpr uint64_t kFirstMadeUpId = uint64_t{1} << 22;

std::string microseconds(int64_t time_ns) {
  time_ns = std::max<int64_t>(time_ns, 0);
  return fmt::format("{}.{:03}", time_ns / kMicrosecond, time_ns % kMicrosecond);
}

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
    out_.write(R"({"displayTimeUnit":"ms","traceEvents":[)");
    uint64_t pid = recording_.processes.empty() ? 1 : recording_.processes.front().pid;
    if (holds_calls(recording_)) {
      write_calls(pid);
    } else {
      write_samples(events, pid);
    }
    out_.write("]}\n");
    return out_.finish();
  }

 private:
  // The spans say all that the samples do, and have the values too.
  void write_calls(uint64_t pid) {
    write_name("process_name", pid, 0, "calls: " + recording_title(recording_));
    for (ThreadIndex thread = 0; thread < recording_.threads.size(); ++thread)
      write_name("thread_name", pid, tid_of(thread), thread_title(recording_, thread));
    for (const Span& span : recording_.spans) write_span(span, "call", pid, tid_of(span.thread));
  }

  void write_span(const Span& span, std::string_view category, uint64_t pid, uint64_t tid) {
    std::string arguments;
    for (const auto& [name, value] : recording_.label_sets[span.attributes])
      arguments +=
          fmt::format("{}{}:{}", arguments.empty() ? "" : ",", json_string(name), json_string(value));
    write_event({fmt::format(
        R"({{"ph":"X","name":{},"cat":"{}","pid":{},"tid":{},"ts":{},"dur":{},"args":{{{}}}}})",
        json_string(span.name), category, pid, tid, microseconds(span.start_ns - recording_.start_ns),
        microseconds(span.end_ns - span.start_ns), arguments)});
  }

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
    write_event({fmt::format(R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})", what, pid,
                             tid, json_string(name))});
  }

  // On lanes of their own, because they need not nest with the sampled frames.
  void write_spans_and_counters(uint64_t pid) {
    std::map<std::string, uint64_t> lanes;
    for (const Span& span : recording_.spans) {
      const std::string title = span.thread != kNoThread
                                    ? "runtime on " + thread_title(recording_, span.thread)
                                : span.name == kGcSpan ? "collections"
                                                       : "runtime";
      const auto [lane, is_new] = lanes.try_emplace(title, kFirstMadeUpId + 1 + tids_.size() + lanes.size());
      if (is_new) write_name("thread_name", pid, lane->second, title);
      write_span(span, "span", pid, lane->second);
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
      cursor_ns += sample->weight;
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
  analysis::CallTree tree_;
  std::vector<StackId> nodes_;
  std::vector<std::string> frame_fields_;
  std::vector<uint64_t> tids_;
  BufferedSink out_;
  std::string_view separator_;
};

}  // namespace

Result<> write_chrome_trace(const Recording& recording, std::optional<Event> event, const Sink& sink) {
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

#include "analysis/call_recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "profile/call_spans.h"
#include "profile/endpoint_path.h"
#include "profile/request_spans.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr int64_t kStillOpen = -1;  // as the end of a span

}  // namespace

CallRecorder::CallRecorder(const Options& options, std::function<void(Recording&&)> save)
    : options_(options), save_(std::move(save)) {
  begin_chunk(options.start_ns);
}

void CallRecorder::begin_chunk(int64_t start_ns) {
  chunk_ = {{.start_ns = start_ns,
             .end_ns = start_ns,
             .engine = std::string(options_.resolution_ns == 0 ? kExactCallsEngine : kSampledCallsEngine),
             .events = {Event::wall}}};
}

CallRecorder::State& CallRecorder::state_at(const Lane& lane, int64_t time_ns) {
  State& state = states_[lane];
  if (state.index == kNoThread) {
    if (state.thread.id != lane.id) {
      const int64_t start_ns = std::max(time_ns, options_.start_ns);
      state.process = lane.process;
      state.thread = {.id = lane.id, .os_id = lane.thread_id, .start_ns = start_ns, .end_ns = start_ns};
    }
    state.thread.name = lane.thread_name;
    join_chunk(state);
  }
  cover(state, time_ns);
  return state;
}

// Each chunk has tables of its own, so what is open is entered in them anew.
void CallRecorder::join_chunk(State& state) {
  Recording& recording = chunk_.recording;
  auto& processes = recording.processes;
  state.thread.process = std::ranges::find(processes, state.process.pid, &Process::pid) - processes.begin();
  if (state.thread.process == processes.size()) processes.push_back(state.process);
  state.index = recording.threads.size();
  recording.threads.push_back(state.thread);
  recording.start_ns = std::min(recording.start_ns, state.thread.end_ns);
  for (size_t level = 0; level < state.open.size(); ++level) place_span(state, level);
}

// Gives the time since the last event to the stack that is open.
void CallRecorder::cover(State& state, int64_t time_ns) {
  Recording& recording = chunk_.recording;
  const int64_t covered_ns = state.thread.end_ns;
  time_ns = std::max(time_ns, covered_ns);
  if (!state.open.empty() && state.open.back().stack != kEmptyStack && time_ns > covered_ns) {
    const int64_t period_ns = options_.resolution_ns;
    const int64_t looks = period_ns == 0 ? 1 : (time_ns - covered_ns + period_ns / 2) / period_ns;
    recording.samples.push_back(
        {.time_ns = covered_ns,
         .weight = time_ns - covered_ns,
         .thread = state.index,
         .stack = state.open.back().stack,
         .count = static_cast<uint32_t>(std::clamp<int64_t>(looks, 1, UINT32_MAX)),
         .labels = state.open.back().query.empty() ? state.request_labels : intern(labels_of_query(state)),
         .event = Event::wall});
  }
  state.thread.end_ns = recording.threads[state.index].end_ns = time_ns;
  recording.end_ns = std::max(recording.end_ns, time_ns);
}

// A span has its place before its callees', although its end is not known yet.
void CallRecorder::place_span(State& state, size_t level) {
  Recording& recording = chunk_.recording;
  OpenSpan& open = state.open[level];
  open.index = recording.spans.size();
  recording.spans.push_back({.thread = state.index,
                             .start_ns = open.start_ns,
                             .end_ns = kStillOpen,
                             .name = open.callee != nullptr ? open.callee->name : state.request.title()});
  if (open.callee == nullptr) {
    const Request& request = state.request;
    if (!request.path.empty())
      state.request_labels = intern({{kMethodLabel, request.method}, {kPathLabel, request.path}});
    return;
  }
  const auto [frame, is_new] = chunk_.frame_of_callee.try_emplace(open.callee->id);
  if (is_new) frame->second = chunk_.frame_index.intern(recording.frames, open.callee->frame);
  const StackId caller = level == 0 ? kEmptyStack : state.open[level - 1].stack;
  open.stack = chunk_.stack_index.intern(recording.stacks, Stack{caller, frame->second});
}

Labels CallRecorder::labels_of_query(const State& state) const {
  Labels labels = chunk_.recording.label_sets[state.request_labels];
  labels[kQueryLabel] = state.open.back().query;
  return labels;
}

void CallRecorder::close_span(State& state) {
  OpenSpan& open = state.open.back();
  // Only exact calls can be counted.
  if (!open.query.empty() && options_.resolution_ns == 0) {
    open.attributes.merge(labels_of_query(state));
    std::vector<Context>& contexts = chunk_.recording.contexts;
    if (state.context == kNoContext) {
      state.context = contexts.size();
      contexts.push_back(context_without_trace(fmt::format("{} {}", state.thread.id, state.requests)));
    }
    chunk_.recording.spans[open.index].context = state.context;
  }
  if (options_.resolution_ns != 0) open.attributes["sampled"] = "it may stand for several in a row";
  chunk_.recording.spans[open.index].end_ns = state.thread.end_ns;
  chunk_.recording.spans[open.index].attributes = intern(std::move(open.attributes));
  state.open.pop_back();
}

// They end where their thread was last seen.
void CallRecorder::close_all_spans(State& state) {
  if (!state.open.empty() && state.index == kNoThread) join_chunk(state);
  while (!state.open.empty()) {
    state.open.back().attributes["outcome"] = to_string(Outcome::unfinished);
    close_span(state);
  }
}

void CallRecorder::begin_request(const Lane& lane, const Request& request) {
  State& state = state_at(lane, request.start_ns);
  state.request = request;
  ++state.requests;
  state.context = kNoContext;
  if (!request.path.empty()) state.request.path = fold_path(request.path);
  Labels attributes;
  if (!request.script.empty()) attributes["script"] = request.script;
  if (request.already_running) attributes["began"] = "before the trace";
  state.open.push_back({nullptr, state.thread.end_ns, std::move(attributes)});
  place_span(state, state.open.size() - 1);
}

void CallRecorder::end_request(const Lane& lane, const Request& /*request*/, const RequestEnd& end) {
  State& state = state_at(lane, end.end_ns);
  if (end.status != 0) state.open.back().attributes["status"] = std::to_string(end.status);
  if (!end.finished) state.open.back().attributes["outcome"] = to_string(Outcome::unfinished);
  close_span(state);
  state.request_labels = kNoLabels;
}

void CallRecorder::enter(const Lane& lane, const Call& call, Values arguments) {
  if (chunk_.calls >= options_.chunk_calls) save_(cut());
  ++chunk_.calls;
  State& state = state_at(lane, call.start_ns);
  Labels attributes;
  if (options_.with_values && !arguments.bytes.empty()) attributes[kArguments] = arguments.text();
  if (!call.site_file.empty()) attributes["site"] = fmt::format("{}:{}", call.site_file, call.site_line);
  state.open.push_back({call.callee, state.thread.end_ns, std::move(attributes), call.query});
  place_span(state, state.open.size() - 1);
}

void CallRecorder::leave(const Lane& lane, const Call& call, const CallEnd& end) {
  State& state = state_at(lane, end.end_ns);
  Labels& attributes = state.open.back().attributes;
  if (!call.held_by.empty()) attributes[kHolderLabel] = call.held_by;
  if (end.outcome != Outcome::returned) attributes["outcome"] = to_string(end.outcome);
  if (!end.result.bytes.empty() && options_.with_values) {
    attributes[kResult] = end.result.text();
  } else if (!end.result.bytes.empty() && end.outcome == Outcome::threw) {
    attributes[kException] = exception_type(end);
  }
  close_span(state);
}

void CallRecorder::drop(const Lane& /*lane*/, int64_t time_ns, uint64_t calls) {
  Recording& recording = chunk_.recording;
  time_ns = std::clamp(time_ns, recording.start_ns, recording.end_ns);
  if (recording.losses.empty())
    recording.losses.push_back({time_ns, time_ns, "calls came faster than they were read", 0});
  Loss& loss = recording.losses.front();
  loss.end_ns = std::max(loss.end_ns, time_ns);
  loss.count += calls;
}

void CallRecorder::close(const Lane& lane) {
  close_all_spans(states_[lane]);
  states_.erase(lane);
}

LabelSetId CallRecorder::intern(Labels labels) {
  if (labels.empty()) return kNoLabels;
  std::vector<Labels>& sets = chunk_.recording.label_sets;
  const auto [entry, is_new] = chunk_.label_index.try_emplace(std::move(labels), sets.size());
  if (is_new) sets.push_back(entry->first);
  return entry->second;
}

Recording CallRecorder::cut() {
  Recording recording = std::move(chunk_.recording);
  std::erase_if(recording.spans, [](const Span& span) { return span.end_ns == kStillOpen; });
  for (auto& [id, state] : states_.all()) {
    state.index = kNoThread;
    state.request_labels = kNoLabels;
    state.context = kNoContext;
  }
  begin_chunk(recording.end_ns);
  is_first_chunk_ = false;
  return recording;
}

Recording CallRecorder::finish(int64_t end_ns) {
  for (auto& [id, state] : states_.all()) close_all_spans(state);
  // A few short calls would be invisible in all the time that it took to start and to stop.
  Recording& last = chunk_.recording;
  if (is_first_chunk_ && last.spans.empty()) last.end_ns = std::max(last.end_ns, end_ns);
  if (is_first_chunk_ && !last.threads.empty())
    last.start_ns = std::ranges::min(last.threads, {}, &Thread::start_ns).start_ns;
  return cut();
}

}  // namespace hotprobe::analysis

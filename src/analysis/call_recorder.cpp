#include "analysis/call_recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace hotprobe::analysis {

using namespace profile;

CallRecorder::CallRecorder(std::string engine, int64_t start_ns, size_t most_calls)
    : recording_{.start_ns = start_ns,
                 .end_ns = start_ns,
                 .engine = std::move(engine),
                 .events = {Event::wall}},
      most_calls_(most_calls) {}

CallRecorder::State& CallRecorder::state_of(const Lane& lane, int64_t time_ns) {
  State& state = states_[lane];
  if (state.thread == kNoThread) {
    auto& processes = recording_.processes;
    const size_t process = std::ranges::find(processes, lane.process.pid, &Process::pid) - processes.begin();
    if (process == processes.size()) processes.push_back(lane.process);
    state.thread = recording_.threads.size();
    state.covered_ns = std::max(time_ns, recording_.start_ns);
    recording_.threads.push_back({.id = lane.id,
                                  .process = static_cast<uint32_t>(process),
                                  .os_id = lane.thread_id,
                                  .name = lane.thread_name,
                                  .start_ns = state.covered_ns});
  }
  cover(state, time_ns);
  return state;
}

// Gives the time since the last event to the stack that is open.
void CallRecorder::cover(State& state, int64_t time_ns) {
  time_ns = std::max(time_ns, state.covered_ns);
  if (!state.open.empty() && state.open.back().stack != kEmptyStack && time_ns > state.covered_ns) {
    recording_.samples.push_back({.time_ns = state.covered_ns,
                                  .weight = time_ns - state.covered_ns,
                                  .thread = state.thread,
                                  .stack = state.open.back().stack,
                                  .labels = state.request_labels,
                                  .event = Event::wall});
  }
  state.covered_ns = recording_.threads[state.thread].end_ns = time_ns;
  recording_.end_ns = std::max(recording_.end_ns, time_ns);
}

void CallRecorder::open_span(State& state, std::string name, Labels attributes, StackId stack) {
  state.open.push_back({recording_.spans.size(), std::move(attributes), stack});
  recording_.spans.push_back({.thread = state.thread, .start_ns = state.covered_ns, .name = std::move(name)});
}

void CallRecorder::close_span(State& state) {
  OpenSpan& open = state.open.back();
  recording_.spans[open.index].end_ns = state.covered_ns;
  recording_.spans[open.index].attributes = intern(std::move(open.attributes));
  state.open.pop_back();
}

void CallRecorder::begin_request(const Lane& lane, const Request& request) {
  if (full()) return;
  State& state = state_of(lane, request.start_ns);
  state.in_request = true;
  if (!request.path.empty())
    state.request_labels = intern({{"method", request.method}, {"path", request.path}});
  open_span(state, request.title(), request.script.empty() ? Labels{} : Labels{{"script", request.script}},
            kEmptyStack);
}

void CallRecorder::end_request(const Lane& lane, const Request& /*request*/, const RequestEnd& end) {
  if (!std::exchange(states_[lane].in_request, false)) return;
  State& state = state_of(lane, end.end_ns);
  if (end.status != 0) state.open.back().attributes["status"] = std::to_string(end.status);
  close_span(state);
  state.request_labels = kNoLabels;
}

void CallRecorder::enter(const Lane& lane, const Call& call, Values arguments) {
  if (full()) {
    ++states_[lane].unsaved_open;
    return add_loss("more calls than a file holds", call.start_ns, 1);
  }
  ++calls_;
  State& state = state_of(lane, call.start_ns);
  Labels attributes;
  if (!arguments.bytes.empty()) attributes["arguments"] = arguments.text();
  if (!call.site_file.empty()) attributes["site"] = fmt::format("{}:{}", call.site_file, call.site_line);
  const auto [frame, is_new] = frame_of_callee_.try_emplace(call.callee->id);
  if (is_new) frame->second = frame_index_.intern(recording_.frames, call.callee->frame);
  const StackId caller = state.open.empty() ? kEmptyStack : state.open.back().stack;
  open_span(state, call.callee->name, std::move(attributes),
            stack_index_.intern(recording_.stacks, Stack{caller, frame->second}));
}

void CallRecorder::leave(const Lane& lane, const Call& /*call*/, const CallEnd& end) {
  if (size_t& unsaved = states_[lane].unsaved_open; unsaved > 0) {
    --unsaved;
    return;
  }
  State& state = state_of(lane, end.end_ns);
  Labels& attributes = state.open.back().attributes;
  if (end.outcome != Outcome::returned) attributes["outcome"] = to_string(end.outcome);
  if (!end.result.bytes.empty()) attributes["result"] = end.result.text();
  close_span(state);
}

void CallRecorder::drop(const Lane& /*lane*/, int64_t time_ns, uint64_t calls) {
  add_loss("calls came faster than they were read", time_ns, calls);
}

void CallRecorder::add_loss(std::string_view reason, int64_t time_ns, uint64_t count) {
  time_ns = std::clamp(time_ns, recording_.start_ns, recording_.end_ns);
  auto loss = std::ranges::find(recording_.losses, reason, &Loss::reason);
  if (loss == recording_.losses.end())
    loss = recording_.losses.insert(loss, {time_ns, time_ns, std::string(reason), 0});
  loss->end_ns = std::max(loss->end_ns, time_ns);
  loss->count += count;
}

LabelSetId CallRecorder::intern(Labels labels) {
  if (labels.empty()) return kNoLabels;
  const auto [entry, is_new] = label_index_.try_emplace(std::move(labels), recording_.label_sets.size());
  if (is_new) {
    for (const auto& [key, value] : entry->first) value_bytes_ += value.size();
    recording_.label_sets.push_back(entry->first);
  }
  return entry->second;
}

Recording CallRecorder::finish(int64_t end_ns) {
  for (auto& [id, state] : states_.all()) {
    while (!state.open.empty()) {
      state.open.back().attributes["outcome"] = to_string(Outcome::unfinished);
      close_span(state);
    }
  }
  // A few short calls would be invisible in all the time that it took to stop.
  if (recording_.spans.empty()) recording_.end_ns = std::max(recording_.end_ns, end_ns);
  if (!recording_.threads.empty())
    recording_.start_ns = std::ranges::min(recording_.threads, {}, &Thread::start_ns).start_ns;
  return std::move(recording_);
}

}  // namespace hotprobe::analysis

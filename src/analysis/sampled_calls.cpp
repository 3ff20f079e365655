#include "analysis/sampled_calls.h"

#include <algorithm>
#include <utility>

#include "analysis/activity.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

std::string label(const Labels& labels, const std::string& key) {
  const auto found = labels.find(key);
  return found == labels.end() ? "" : found->second;
}

}  // namespace

SampledCalls::State& SampledCalls::state_of(const Recording& chunk, const Thread& thread) {
  const auto [entry, is_new] = states_.try_emplace(thread.id);
  if (is_new) {
    entry->second.lane = {names_.next_lane_id(), chunk.processes[thread.process], thread.os_id, thread.name};
  }
  return entry->second;
}

void SampledCalls::add(const Recording& chunk) {
  std::vector<KnownFrame> known(chunk.frames.size());
  ActivityClassifier activities;
  activities.update(chunk.frames, chunk.stacks, rules_);
  for (const Sample& sample : chunk.samples) {
    if (sample.event == Event::wall && sample.thread != kNoThread)
      add_sample(chunk, sample, activities.activity(sample.stack) == Activity::idle, known);
  }
  for (const Thread& thread : chunk.threads) {
    const auto found = states_.find(thread.id);
    if (found == states_.end()) continue;
    State& state = found->second;
    sink_.reach(state.lane, state.seen_until_ns);
    if (!thread.ended) continue;
    end_everything(state, true);
    sink_.close(state.lane);
    states_.erase(found);
  }
}

void SampledCalls::add_sample(const Recording& chunk, const Sample& sample, bool idle,
                              std::vector<KnownFrame>& known) {
  State& state = state_of(chunk, chunk.threads[sample.thread]);
  const bool is_first = state.seen_until_ns == 0;
  Request request{.method = label(chunk.label_sets[sample.labels], "method"),
                  .path = label(chunk.label_sets[sample.labels], "path"),
                  .start_ns = std::max(sample.time_ns, state.seen_until_ns),
                  .already_running = is_first};
  std::vector<FrameId> frames = chunk.frames_of(sample.stack);
  if (!frames.empty() && chunk.frames[frames.back()].function == options_.unreadable_marker) {
    state.seen_until_ns = std::max(state.seen_until_ns, sample.time_ns + sample.weight);
    return;
  }
  std::erase_if(frames, [&](FrameId id) { return chunk.frames[id].kind == FrameKind::synthetic; });
  if (idle || !options_.selects_url(request.path)) frames.clear();

  const bool same_request =
      state.request ? state.request->path == request.path && state.request->method == request.method
                    : request.path.empty();
  const std::string& request_id = chunk.outermost(sample.context).span_id;
  if (std::exchange(state.request_id, request_id) != request_id || !same_request || frames.empty() ||
      sample.time_ns > state.seen_until_ns)
    end_everything(state, true);
  state.seen_until_ns = request.start_ns;
  if (!state.request && !request.path.empty() && !frames.empty()) {
    state.request = std::move(request);
    sink_.begin_request(state.lane, *state.request);
  }

  Call call{.start_ns = state.seen_until_ns};
  for (size_t level = 0; level < frames.size(); ++level) {
    const Frame& frame = chunk.frames[frames[level]];
    KnownFrame& facts = known[frames[level]];
    if (facts.callee == nullptr)
      facts = {&names_.callee(frame), names_.file(frame.file), options_.selects_call(frame)};
    call.callee = facts.callee;
    if (level + 1 == frames.size() && frame.kind == FrameKind::script) {
      call.query = names_.text(label(chunk.label_sets[sample.labels], kQueryLabel));
      call.held_by = names_.text(label(chunk.label_sets[sample.labels], kHolderLabel));
    }
    const bool selected = facts.selected && call.depth < options_.max_depth;
    if (level < state.stack.size() &&
        (state.stack[level].call.callee != call.callee ||
         state.stack[level].call.site_line != call.site_line ||
         (!call.query.empty() && state.stack[level].call.query != call.query))) {
      pop_down_to(state, level, Outcome::returned);
    }
    if (level == state.stack.size()) {
      state.stack.push_back({call, selected});
      if (selected) sink_.enter(state.lane, call, {});
    }
    call.depth += selected ? 1 : 0;
    if (!facts.file.empty()) {
      call.site_file = facts.file;
      call.site_line = frame.line;
    } else if (frame.kind != FrameKind::script) {  // a callback of a built-in function keeps that one's site
      call.site_file = {};
      call.site_line = 0;
    }
  }
  pop_down_to(state, frames.size(), Outcome::returned);
  const int64_t end_ns = std::max(state.seen_until_ns, sample.time_ns + sample.weight);
  if (!state.stack.empty()) state.stack.back().self_ns += end_ns - state.seen_until_ns;
  state.seen_until_ns = end_ns;
}

void SampledCalls::pop_down_to(State& state, size_t size, Outcome outcome) {
  for (; state.stack.size() > size; state.stack.pop_back()) {
    const OpenCall& open = state.stack.back();
    if (open.selected) sink_.leave(state.lane, open.call, {state.seen_until_ns, open.self_ns, outcome});
  }
}

void SampledCalls::end_everything(State& state, bool finished) {
  pop_down_to(state, 0, finished ? Outcome::returned : Outcome::unfinished);
  if (state.request)
    sink_.end_request(state.lane, *state.request, {.end_ns = state.seen_until_ns, .finished = finished});
  state.request.reset();
}

void SampledCalls::finish() {
  for (auto& [id, state] : states_) {
    end_everything(state, false);
    sink_.close(state.lane);
  }
  states_.clear();
}

}  // namespace hotprobe::analysis

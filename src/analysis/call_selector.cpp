#include "analysis/call_selector.h"

#include <algorithm>
#include <utility>

namespace hotprobe::analysis {

using namespace profile;

void CallSelector::begin_request(const Lane& lane, const Request& request) {
  states_[lane].held_request = request;
}

void CallSelector::end_request(const Lane& lane, const Request& request, const RequestEnd& end) {
  if (std::exchange(states_[lane].held_request, std::nullopt) || done()) return;
  for (CallSink* sink : sinks_) sink->end_request(lane, request, end);
}

void CallSelector::enter(const Lane& lane, const Call& call, Values arguments) {
  if (done()) return;
  State& state = states_[lane];
  if (options_.slower_than_ns > 0) {
    state.held.push_back({call, state.arguments.size(), arguments.bytes.size(), arguments.render});
    state.arguments += arguments.bytes;
    return;
  }
  release_request(lane, state);
  for (CallSink* sink : sinks_) sink->enter(lane, call, arguments);
}

void CallSelector::leave(const Lane& lane, const Call& call, const CallEnd& end) {
  if (done()) return;
  if (State& state = states_[lane]; !state.held.empty()) {
    if (end.end_ns - call.start_ns < options_.slower_than_ns) {
      state.arguments.resize(state.held.back().arguments_start);
      state.held.pop_back();
      ++too_fast_;
      longest_too_fast_ns_ = std::max(longest_too_fast_ns_, end.end_ns - call.start_ns);
      return;
    }
    release(lane, state, state.held.size());  // its callers are slower still
  }
  ++calls_;
  for (CallSink* sink : sinks_) sink->leave(lane, call, end);
}

void CallSelector::drop(const Lane& lane, int64_t time_ns, uint64_t calls) {
  if (done()) return;
  dropped_ += calls;
  for (CallSink* sink : sinks_) sink->drop(lane, time_ns, calls);
}

// A call that hangs is shown as soon as it is slow.
void CallSelector::reach(const Lane& lane, int64_t time_ns) {
  if (done()) return;
  State& state = states_[lane];
  size_t count = 0;
  while (count < state.held.size() && time_ns - state.held[count].call.start_ns >= options_.slower_than_ns)
    ++count;
  if (count > 0) release(lane, state, count);
}

void CallSelector::close(const Lane& lane) {
  states_.erase(lane);
  for (CallSink* sink : sinks_) sink->close(lane);
}

void CallSelector::release_request(const Lane& lane, State& state) {
  if (!state.held_request) return;
  ++requests_;
  for (CallSink* sink : sinks_) sink->begin_request(lane, *state.held_request);
  state.held_request.reset();
}

void CallSelector::release(const Lane& lane, State& state, size_t count) {
  release_request(lane, state);
  for (size_t index = 0; index < count; ++index) {
    const HeldCall& held = state.held[index];
    const Values arguments{
        std::string_view(state.arguments).substr(held.arguments_start, held.arguments_bytes), held.render};
    for (CallSink* sink : sinks_) sink->enter(lane, held.call, arguments);
  }
  state.held.erase(state.held.begin(), state.held.begin() + static_cast<ptrdiff_t>(count));
  state.arguments.erase(0, state.held.empty() ? state.arguments.size() : state.held.front().arguments_start);
  const size_t removed = state.held.empty() ? 0 : state.held.front().arguments_start;
  for (HeldCall& held : state.held) held.arguments_start -= removed;
}

}  // namespace hotprobe::analysis

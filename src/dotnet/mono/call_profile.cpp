#include "dotnet/mono/call_profile.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "profile/call_spans.h"

namespace hotprobe::dotnet::mono {

using namespace profile;

namespace {

constexpr size_t kMaxNodes = 2 << 20;
// Past kMaxSpans, the times of each stack are added up over a window that is long enough to save memory.
constexpr int64_t kShortestWindowNs = 50 * kMillisecond;
constexpr int64_t kLongestWindowNs = 2 * kSecond;
constexpr size_t kStretchesInSample = 32;

}  // namespace

uint32_t CallProfile::child_of(uint32_t caller, const Callee& callee) {
  if (nodes_[caller].last_callee == callee.id) return nodes_[caller].last_child;
  const uint64_t key = uint64_t{caller} << 32 | callee.id;
  auto child = children_.find(key);
  if (child == children_.end()) {
    overflowed_ = nodes_.size() >= kMaxNodes;
    if (overflowed_) return caller;
    const auto [frame, is_new] = frames_.try_emplace(callee.id);
    if (is_new) frame->second = builder_.intern_frame(callee.frame);
    child = children_.emplace(key, nodes_.size()).first;
    nodes_.push_back({.caller = caller, .frame = frame->second});
  }
  nodes_[caller].last_callee = callee.id;
  return nodes_[caller].last_child = child->second;
}

void CallProfile::enter(const Lane& lane, const Call& call, Values /*arguments*/) {
  State& state = states_[lane];
  if (state.root == 0) {
    state.thread = current_thread(call.start_ns);
    state.root = nodes_.size();
    nodes_.emplace_back();
  }
  cover(state, call.start_ns);
  state.open.push_back(child_of(state.open.empty() ? state.root : state.open.back(), *call.callee));
}

void CallProfile::leave(const Lane& lane, const Call& call, const CallEnd& end) {
  State& state = states_[lane];
  cover(state, end.end_ns);
  state.open.pop_back();
  if (++calls_ > kMaxSpans) return;
  Labels attributes;
  if (end.outcome != Outcome::returned) attributes["outcome"] = to_string(end.outcome);
  if (!end.result.bytes.empty()) attributes[kException] = exception_type(end);
  builder_.add_span(state.thread, call.callee->name, call.start_ns, end.end_ns, attributes);
}

void CallProfile::close(const Lane& lane) {
  save(states_[lane]);
  states_.erase(lane);
}

// Gives the time since the last event to the stack that is open.
void CallProfile::cover(State& state, int64_t time_ns) {
  const int64_t start_ns = std::exchange(state.covered_ns, time_ns);
  if (state.open.empty() || time_ns <= start_ns) return;
  const bool saves_enough = state.unsaved_stretches >= kStretchesInSample * state.unsaved.size();
  const int64_t window_ns = saves_enough ? kShortestWindowNs : kLongestWindowNs;
  if (start_ns - state.unsaved_since_ns >= window_ns || calls_ < kMaxSpans) save(state);
  ++state.unsaved_stretches;
  if (state.unsaved.empty()) state.unsaved_since_ns = start_ns;
  Node& node = nodes_[state.open.back()];
  if (node.unsaved_ns == 0) state.unsaved.push_back(state.open.back());
  node.unsaved_ns += time_ns - start_ns;
}

void CallProfile::save(State& state) {
  int64_t time_ns = state.unsaved_since_ns;
  for (const uint32_t node : state.unsaved) {
    const int64_t weight = std::exchange(nodes_[node].unsaved_ns, 0);
    builder_.add_sample(
        state.thread, {.time_ns = time_ns, .weight = weight, .stack = stack_of(node), .event = Event::wall});
    time_ns += weight;
  }
  state.unsaved.clear();
  state.unsaved_stretches = 0;
}

StackId CallProfile::stack_of(uint32_t node) {
  if (nodes_[node].chunk == chunk_) return nodes_[node].stack;
  std::vector<profile::FrameRef> frames;
  for (uint32_t at = node; nodes_[at].caller != 0; at = nodes_[at].caller) frames.push_back(nodes_[at].frame);
  std::ranges::reverse(frames);
  nodes_[node].chunk = chunk_;
  return nodes_[node].stack = builder_.intern_stack(frames);
}

void CallProfile::flush() {
  for (auto& [lane, state] : states_.all()) save(state);
  ++chunk_;
}

std::vector<std::string> CallProfile::notes() const {
  std::vector<std::string> notes;
  if (calls_ > kMaxSpans) {
    notes.push_back(
        fmt::format("the times of all {} calls are counted, but only the first {} are shown one by one",
                    format_count(static_cast<int64_t>(calls_)), format_count(kMaxSpans)));
  }
  if (overflowed_) notes.emplace_back("there are too many different stacks; some count for their callers");
  return notes;
}

}  // namespace hotprobe::dotnet::mono

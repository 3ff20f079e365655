#include "dotnet/context/plumbing.h"

#include <algorithm>

#include "dotnet/context/framework.h"

namespace hotprobe::dotnet::context {
namespace {

using profile::FrameKind;

constexpr size_t kMaxRoles = 5000;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool is_method(const profile::Frame& frame) {
  return frame.kind == FrameKind::managed || frame.kind == FrameKind::dynamic;
}

}  // namespace

Plumbing::Role Plumbing::classify(const profile::Frame& frame) {
  const std::string& type = frame.class_name;
  if (frame.kind == FrameKind::stub) return Role::glue;
  if (frame.kind != FrameKind::managed) return Role::other;
  if (frame.raw_name.ends_with(".MoveNext") && frame.raw_name.contains(">d")) return Role::state_machine;
  if (!type.starts_with("System.")) return Role::other;
  if (type == "System.Threading.ThreadPoolWorkQueue" && frame.function.starts_with("Dispatch"))
    return Role::pool;
  if (type == "System.Threading.ExecutionContext" || type.contains("StateMachineBox")) return Role::resumer;
  if (type.contains("RuntimeAsyncTask<") && frame.function.ends_with("DispatchContinuations"))
    return Role::dispatcher;
  if (type == kTask && frame.function == "ExecuteWithThreadLocal") return Role::task_runner;
  const bool is_builder = starts_with_any(
      type, {"System.Runtime.CompilerServices.Async", "System.Runtime.CompilerServices.PoolingAsync"});
  if (is_builder && starts_with_any(frame.function, {"Start", "MoveNext"})) return Role::starter;
  const bool waits = starts_with_any(
      frame.function, {"Wait", "InternalWait", "SpinThen", "GetResult", "get_Result", "RunSynchronously"});
  const bool is_glue =
      is_builder || type == kTask ||
      starts_with_any(
          type, {"System.Threading.Tasks.Task<", "System.Threading.Tasks.AwaitTaskContinuation",
                 "System.Threading.QueueUserWorkItemCallback", "System.Runtime.CompilerServices.RuntimeAsync",
                 "System.Runtime.CompilerServices.Continuation"});
  return is_glue && !waits ? Role::glue : Role::other;
}

Plumbing::Role Plumbing::role_of(const profile::FrameRef& frame) {
  if (roles_.size() >= kMaxRoles) roles_.clear();
  const auto [known, is_new] = roles_.try_emplace(frame);
  if (is_new) known->second = classify(*frame);
  return known->second;
}

size_t Plumbing::skip_plumbing(const Frames& frames, size_t from) {
  while (from < frames.size() && is_plumbing(frames[from])) ++from;
  // What the plumbing itself calls is no work of the task.
  const bool is_work = from < frames.size() && is_method(*frames[from]);
  return is_work ? from : frames.size();
}

std::vector<Entry> Plumbing::find_entries(const Frames& frames) {
  std::vector<Entry> entries;
  for (size_t at = frames.size(); at-- > 0;) {
    const Role role = role_of(frames[at]);
    if (role == Role::state_machine && at > 0 && role_of(frames[at - 1]) == Role::resumer) {
      entries.push_back({Entry::Kind::box, at, at - 1});
    } else if (is_request_loop(frames[at]->raw_name)) {
      entries.push_back({Entry::Kind::request, at, at});
    } else if (role == Role::dispatcher || role == Role::task_runner) {
      const size_t work = skip_plumbing(frames, at);
      const bool is_new =
          entries.empty() || entries.back().frame != work || entries.back().kind == Entry::Kind::request;
      if (work < frames.size() && is_new)
        entries.push_back(
            {role == Role::dispatcher ? Entry::Kind::continuation : Entry::Kind::task, work, at});
    }
  }
  return entries;
}

// Before its first await, an async method has two frames, with the builder's between them.
void Plumbing::add_work(Frames& folded, const Frames& frames, std::span<const unwind::Place> places,
                        size_t first, size_t end) {
  for (size_t at = first; at < end; ++at) {
    const profile::Frame& frame = *frames[at];
    if (at > first && role_of(frames[at]) == Role::state_machine) {
      while (!folded.empty() && role_of(folded.back()) == Role::starter) folded.pop_back();
      // An async iterator's is called "Rows.MoveNextAsync".
      const bool has_stub = !folded.empty() && role_of(folded.back()) != Role::state_machine &&
                            folded.back()->class_name == frame.class_name &&
                            (folded.back()->function == frame.function ||
                             (folded.back()->function.starts_with(frame.function + '.') &&
                              folded.back()->function.ends_with("MoveNextAsync")));
      if (has_stub) folded.pop_back();
      // An async Main has a third frame, which waits for it.
      if (has_stub && frame.function == "Main" && !folded.empty() && folded.back()->name() == frame.name())
        folded.pop_back();
    }
    // The runtime gives a method that it runs by itself a second body, which only wraps it in a task.
    const bool follows_thunk =
        has_thunks_ && at > first && at < places.size() && frame.kind == FrameKind::managed &&
        frames[at - 1]->raw_name == frame.raw_name && places[at - 1].function != places[at].function &&
        folded.back() == frames[at - 1];
    if (follows_thunk) folded.pop_back();
    folded.push_back(frames[at]);
  }
}

Frames Plumbing::fold(const Frames& frames, std::span<const unwind::Place> places, std::optional<Entry> entry,
                      const Frames& awaiters) {
  const auto pool = static_cast<size_t>(
      std::ranges::find(frames, Role::pool, [&](const auto& frame) { return role_of(frame); }) -
      frames.begin());
  size_t first = entry ? entry->frame : skip_plumbing(frames, pool);
  // The pool looks for work in these.
  if (!entry &&
      (first == frames.size() ||
       starts_with_any(frames[first]->class_name, {"System.Threading.", "System.Collections.Concurrent."})))
    first = 0;

  Frames folded;
  if (pool < first) {
    folded.push_back(pool_);
  } else {
    // A thread of the application's own, which has completed a task or started one.
    add_work(folded, frames, places, 0, first);
    while (!folded.empty() && is_plumbing(folded.back())) folded.pop_back();
  }
  folded.insert(folded.end(), awaiters.rbegin(), awaiters.rend());
  add_work(folded, frames, places, first, frames.size());
  return folded;
}

}  // namespace hotprobe::dotnet::context

#include "server/timeline_merger.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "profile/merger.h"
#include "server/limits.h"

namespace hotprobe::server {

using namespace profile;

Result<> TimelineMerger::add(const Digest& id, Recording recording) {
  const bool whole = std::ranges::all_of(
      recording.threads, [&](const Thread& t) { return t.process < recording.processes.size(); });
  if (!whole) return fail("a stored profile lacks its processes");

  std::vector<FrameId> frames;
  frames.reserve(recording.frames.size());
  for (const Frame& frame : std::exchange(recording.frames, std::vector<Frame>()))
    frames.push_back(frames_.intern(merged_.frames, frame));
  const std::vector<Stack> stacks = std::exchange(recording.stacks, std::vector<Stack>());
  std::vector<StackId> places(stacks.size(), kEmptyStack);
  for (StackId stack = 1; stack < stacks.size(); ++stack)
    places[stack] =
        stacks_.intern(merged_.stacks, Stack{places[stacks[stack].caller], frames[stacks[stack].frame]});
  for (Sample& sample : recording.samples) sample.stack = places[sample.stack];

  const Order order{recording.start_ns, id};
  for (Process& process : recording.processes) {
    std::vector<Module> modules = std::exchange(process.modules, std::vector<Module>());
    auto& latest = latest_modules_[{process.pid, process.start_ns}];
    if (order >= latest.first) latest = {order, std::move(modules)};
  }
  chunks_.emplace(order, std::move(recording));
  return {};
}

// The views tell threads apart by id alone, and need each one's samples in time order. So ids are given anew,
// and where two captures of a process overlap, its threads appear twice.
ThreadIndex TimelineMerger::place_thread(Thread thread, const Recording& chunk) {
  std::vector<Lane>& lanes = lanes_[{thread.process, thread.id, thread.os_id}];
  auto lane =
      std::ranges::find_if(lanes, [&](const Lane& each) { return each.taken_until_ns <= chunk.start_ns; });
  if (lane == lanes.end()) {
    lane = lanes.insert(lane, {static_cast<ThreadIndex>(merged_.threads.size())});
    merged_.threads.push_back(thread);
  }
  lane->taken_until_ns = chunk.end_ns;
  Thread& known = merged_.threads[lane->thread];
  // A later capture has first seen the thread later.
  if (!thread.start_exact) thread.start_ns = std::min(thread.start_ns, known.start_ns);
  thread.id = lane->thread + 1;
  known = std::move(thread);
  return lane->thread;
}

void TimelineMerger::append(Recording chunk, const std::vector<uint32_t>& processes) {
  // The views order threads of one age by id, so the new ids keep the order of the old.
  std::vector<ThreadIndex> by_id(chunk.threads.size());
  std::iota(by_id.begin(), by_id.end(), 0);
  std::ranges::stable_sort(by_id, {}, [&](ThreadIndex index) { return chunk.threads[index].id; });
  std::vector<ThreadIndex> threads(chunk.threads.size());
  for (const ThreadIndex index : by_id) {
    Thread& thread = chunk.threads[index];
    thread.process = processes[thread.process];
    threads[index] = place_thread(std::move(thread), chunk);
  }
  const std::vector<ContextId> contexts = contexts_.intern(merged_.contexts, chunk.contexts);
  for (Sample& sample : chunk.samples) {
    sample.context = contexts[sample.context];
    if (sample.thread != kNoThread) sample.thread = threads[sample.thread];
    merged_.samples.push_back(sample);
  }
  for (Span& span : chunk.spans) {
    span.context = contexts[span.context];
    if (span.thread != kNoThread) span.thread = threads[span.thread];
    if (span.attributes != kNoLabels) {
      merged_.label_sets.push_back(chunk.label_sets[span.attributes]);
      span.attributes = merged_.label_sets.size() - 1;
    }
    merged_.spans.push_back(std::move(span));
  }
  merged_.counters.insert(merged_.counters.end(), chunk.counters.begin(), chunk.counters.end());
  merged_.losses.insert(merged_.losses.end(), chunk.losses.begin(), chunk.losses.end());
}

Recording TimelineMerger::take() && {
  size_t samples = 0;
  for (const auto& [order, chunk] : chunks_) samples += chunk.samples.size();
  merged_.samples.reserve(samples);
  FactMerger facts;
  for (auto& [order, chunk] : chunks_) {
    const std::vector<uint32_t> processes = facts.add(merged_, chunk);
    append(std::move(chunk), processes);
  }
  // A profile without a time must not stretch the others' timeline back to 1970.
  if (const auto timed = chunks_.lower_bound({kFirstRealTimeS * kSecond, {}}); timed != chunks_.end())
    merged_.start_ns = timed->first.first;
  for (Process& process : merged_.processes)
    process.modules = std::move(latest_modules_[{process.pid, process.start_ns}].second);
  return std::move(merged_);
}

}  // namespace hotprobe::server

#include "php/memory_watch.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "php/request_tracker.h"
#include "profile/workers.h"

namespace hotprobe::php {
namespace {

constexpr int64_t kCountersEveryNs = 200 * kMillisecond;
constexpr int64_t kSurvivalHoldsNs = 30 * kSecond;
constexpr uint64_t kLeastGrowthBytes = 1 << 20;
// An array that doubles fails at half of the limit, and the copy of the heap needs a head start.
constexpr double kWatchedShareOfLimit = 0.3;

}  // namespace

uint64_t MemoryWatch::observe(const Stack& stack, std::span<const profile::FrameRef> frames, bool is_on_cpu,
                              pid_t pid, ProcessSet::Member& member, Watched& thread) {
  Interpreter& interpreter = thread.interpreter;
  std::optional<runtime::HeapUsage> usage = stack.memory;
  if (!interpreter.heap && !stack.calls.empty() && thread.next_heap_search.passed()) {
    thread.next_heap_search = Deadline::after(kSecond);
    snapshot_.begin(member.memory);
    interpreter.heap = find_heap(snapshot_, member.reader->layout(), interpreter.globals);
    usage = read_heap_usage(snapshot_, member.reader->layout(), interpreter.globals);
    // What it had before the capture has no stack.
    if (usage) thread.charged_peak_bytes = usage->peak_bytes;
  }
  const bool is_new_request =
      std::exchange(thread.charged_mark, stack.request_mark) != stack.request_mark && thread.memory;
  thread.memory = usage;
  if (!usage) return 0;
  // Within a request the peak falls too: after a realloc that had to copy, or by memory_reset_peak_usage().
  const bool has_fallen = usage->peak_bytes < thread.charged_peak_bytes;
  const bool lacks_mark = interpreter.mark_address != 0 && stack.request_mark == 0;
  if (is_new_request ? usage->peak_bytes != thread.charged_peak_bytes : has_fallen && lacks_mark)
    thread.charged_peak_bytes = 0;
  thread.charged_peak_bytes = std::min(thread.charged_peak_bytes, usage->peak_bytes);
  if (!highest_ || usage->bytes > highest_->bytes) highest_ = usage;
  watch_limit(frames, pid, member, thread, *usage);
  if (!is_on_cpu || usage->peak_bytes - thread.charged_peak_bytes < kLeastGrowthBytes) return 0;
  return usage->peak_bytes - std::exchange(thread.charged_peak_bytes, usage->peak_bytes);
}

void MemoryWatch::watch_limit(std::span<const profile::FrameRef> frames, pid_t pid,
                              const ProcessSet::Member& member, const Watched& thread,
                              const runtime::HeapUsage& usage) {
  if (endangered_.watch && endangered_.watch->is_over()) end_limit_watch();
  const uint64_t limit = usage.limit_bytes.value_or(0);
  const bool is_dead = dead_.thread == thread.key && dead_.request == thread.request;
  const bool is_free =
      !endangered_.watch || (endangered_.watch->is_steady() && endangered_.thread != thread.key);
  if (is_free && !is_dead && limit > 0 && thread.interpreter.heap &&
      static_cast<double>(usage.bytes) >= kWatchedShareOfLimit * static_cast<double>(limit)) {
    end_limit_watch();
    if (survival_holds_.passed()) survived_bytes_ = 0;
    const HeapOwner owner{&member.reader->layout(), thread.interpreter.globals, *thread.interpreter.heap,
                          member.statics};
    endangered_ = {thread.key, thread.request,
                   std::make_unique<LimitWatch>(pid, owner, limit, survived_bytes_ + limit / 100),
                   usage.bytes};
  }
  if (!endangered_.watch || endangered_.thread != thread.key || endangered_.request != thread.request) return;
  const uint64_t before = std::exchange(endangered_.bytes, usage.bytes);
  for (const profile::FrameRef& frame : std::views::reverse(frames)) {
    if (frame->kind != profile::FrameKind::script || frame->owner == profile::Owner::library) continue;
    endangered_.growth[frame->name()] += usage.bytes - std::min(before, usage.bytes);
    break;
  }
}

void MemoryWatch::end_limit_watch() {
  const Endangered ended = std::exchange(endangered_, {});
  if (!ended.watch) return;
  const std::optional<LimitWatch::Death> death = ended.watch->take_death();
  if (!death) {
    if (survived_bytes_ == 0) survival_holds_ = Deadline::after(kSurvivalHoldsNs);
    survived_bytes_ = std::max(survived_bytes_, ended.watch->highest_bytes());
    return;
  }
  dead_ = {ended.thread, ended.request};
  profile::Labels attributes = ended.request ? ended.request->labels : profile::Labels();
  attributes[profile::kErrorText] = death->error;
  if (!ended.growth.empty())
    attributes[profile::kErrorMethod] =
        std::ranges::max_element(ended.growth, {}, [](const auto& entry) { return entry.second; })->first;
  for (const std::string& line : death->evidence) attributes[profile::kErrorEvidence] += line + '\n';
  builder_.add_span(ended.thread, profile::kOutOfMemorySpan, death->time_ns, death->time_ns, attributes);
}

void MemoryWatch::add_growth(profile::RecordingBuilder::ThreadKey thread, int64_t time_ns, uint64_t bytes,
                             std::span<const profile::FrameRef> frames, const profile::Tags& tags) {
  std::vector<profile::Event>& events = builder_.chunk().events;
  if (std::ranges::count(events, profile::Event::alloc) == 0) events.push_back(profile::Event::alloc);
  builder_.add_sample(profile::Event::alloc, thread, time_ns, static_cast<int64_t>(bytes), frames, tags);
}

void MemoryWatch::settle(ProcessSet& processes, int64_t now_ns) {
  if (endangered_.watch && endangered_.watch->is_over()) end_limit_watch();
  if (!next_counters_.passed()) return;
  // One that sleeps is not read again.
  for (const auto& [pid, member] : processes.members()) {
    for (const auto& [id, thread] : member.threads.entries()) {
      if (thread.memory && (!highest_ || thread.memory->bytes > highest_->bytes)) highest_ = thread.memory;
    }
  }
  const std::optional<runtime::HeapUsage> usage = std::exchange(highest_, std::nullopt);
  if (!usage) return;
  next_counters_ = Deadline::after(kCountersEveryNs);
  const auto add = [&](std::string_view name, uint64_t bytes) {
    builder_.chunk().counters.push_back({now_ns, std::string(name), static_cast<double>(bytes)});
  };
  add(profile::kMemoryCounter, usage->bytes);
  add(profile::kPeakMemoryCounter, usage->peak_bytes);
  if (usage->limit_bytes) add(profile::kMemoryLimitCounter, *usage->limit_bytes);
}

}  // namespace hotprobe::php

#include "profile/validate.h"

#include <cmath>

namespace hotprobe::profile {
namespace {

bool is_quantity(int64_t value) {
  return value >= 0 && value <= kMaxQuantity;
}

bool add_within_limit(int64_t& sum, int64_t value) {
  if (!is_quantity(value) || !is_quantity(sum + value)) return false;
  sum += value;
  return true;
}

bool has_valid_times(const auto& item) {
  return is_quantity(item.start_ns) && is_quantity(item.end_ns);
}

bool refers_to_thread(const Recording& chunk, ThreadIndex thread) {
  return thread == kNoThread || thread < chunk.threads.size();
}

Result<> check_each(const auto& items, std::string_view what, const auto& is_valid) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (!is_valid(items[i])) return fail("{} {} has a field that is out of range", what, i);
  }
  return {};
}

Result<> check_contexts(const Recording& chunk) {
  constexpr uint32_t kMaxContextDepth = 1024;
  if (chunk.contexts.empty() || chunk.contexts[kNoContext] != Context{})
    return fail("the empty context is missing");
  std::vector<uint32_t> depths(chunk.contexts.size());
  for (ContextId id = 1; id < chunk.contexts.size(); ++id) {
    if (chunk.contexts[id].parent >= id) return fail("context {} has a field that is out of range", id);
    depths[id] = depths[chunk.contexts[id].parent] + 1;
    if (depths[id] > kMaxContextDepth) return fail("a context is nested deeper than {}", kMaxContextDepth);
  }
  return {};
}

Result<> check_stacks(const Recording& chunk) {
  if (chunk.stacks.empty() || chunk.stacks[kEmptyStack] != Stack{}) return fail("the empty stack is missing");
  std::vector<uint32_t> depths(chunk.stacks.size());
  for (StackId id = 1; id < chunk.stacks.size(); ++id) {
    const Stack& stack = chunk.stacks[id];
    if (stack.caller >= id || stack.frame >= chunk.frames.size()) {
      return fail("stack {} has a field that is out of range", id);
    }
    depths[id] = depths[stack.caller] + 1;
    if (depths[id] > kMaxStackDepth) return fail("a stack is deeper than {} frames", kMaxStackDepth);
  }
  return {};
}

}  // namespace

Result<> Validator::check(const Recording& chunk) {
  if (!has_valid_times(chunk)) return fail("its time range is out of range");
  if (chunk.cleanup > Cleanup::unconfirmed) return fail("its state of clean-up is unknown");
  if (chunk.label_sets.empty() || !chunk.label_sets[kNoLabels].empty()) {
    return fail("the empty label set is missing");
  }
  HP_CHECK(check_contexts(chunk));
  HP_CHECK(check_each(chunk.events, "event", [](Event event) { return event <= Event::exception; }));
  HP_CHECK(check_each(chunk.processes, "process", [](const Process& p) { return is_quantity(p.start_ns); }));
  HP_CHECK(check_each(chunk.threads, "thread", [&](const Thread& thread) {
    return thread.process < chunk.processes.size() && has_valid_times(thread);
  }));
  HP_CHECK(check_each(chunk.frames, "frame", [](const Frame& frame) {
    return frame.kind <= FrameKind::synthetic && frame.owner <= Owner::library;
  }));
  HP_CHECK(check_each(chunk.counters, "counter", [](const Counter& c) { return is_quantity(c.time_ns); }));
  HP_CHECK(check_stacks(chunk));
  HP_CHECK(check_samples(chunk));
  return check_totals(chunk);
}

Result<> Validator::check_samples(const Recording& chunk) {
  return check_each(chunk.samples, "sample", [&](const Sample& sample) {
    return sample.event <= Event::exception && sample.state <= ThreadState::runnable &&
           refers_to_thread(chunk, sample.thread) && sample.stack < chunk.stacks.size() &&
           sample.labels < chunk.label_sets.size() && sample.context < chunk.contexts.size() &&
           is_quantity(sample.time_ns) &&
           add_within_limit(weights_[static_cast<size_t>(sample.event)], sample.weight);
  });
}

Result<> Validator::check_totals(const Recording& chunk) {
  HP_CHECK(check_each(chunk.spans, "span", [&](const Span& span) {
    return refers_to_thread(chunk, span.thread) && span.attributes < chunk.label_sets.size() &&
           span.context < chunk.contexts.size() && has_valid_times(span) &&
           add_within_limit(span_ns_, std::abs(span.end_ns - span.start_ns));
  }));
  HP_CHECK(check_each(chunk.losses, "loss", [&](const Loss& loss) {
    return has_valid_times(loss) && add_within_limit(usage_, static_cast<int64_t>(loss.count));
  }));
  const Usage& usage = chunk.usage;
  bool valid = std::isfinite(usage.cpu_limit) && usage.cpu_limit >= 0;
  for (const int64_t value :
       {usage.process_cpu_ns, usage.throttled_ns, usage.cost_ns.value_or(0), usage.longest_pause_ns,
        usage.requests.value_or(0), static_cast<int64_t>(usage.quota_periods),
        static_cast<int64_t>(usage.throttled_periods)}) {
    valid = valid && add_within_limit(usage_, value);
  }
  if (!valid) return fail("its usage has a field that is out of range");
  return {};
}

}  // namespace hotprobe::profile

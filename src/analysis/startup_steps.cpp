#include "analysis/startup_steps.h"

#include <algorithm>
#include <array>
#include <utility>

#include "analysis/gc_totals.h"
#include "profile/runtime_spans.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr std::array kActivities{kJitActivity, kAssemblyActivity, kTypeActivity};
constexpr size_t kMaxEnclosed = 1024;
constexpr size_t kMaxThreads = 1024;

}  // namespace

std::string_view to_string(StepKind kind) {
  return kActivities[std::to_underlying(kind)];
}

void StartupSteps::add(const Recording& chunk) {
  for (const Span& span : chunk.spans) {
    const Labels& attributes = chunk.label_sets[span.attributes];
    const auto* activity = std::ranges::find(kActivities, attribute_text(attributes, kActivity));
    if (activity == kActivities.end() || span.end_ns < span.start_ns) continue;
    const auto kind = static_cast<StepKind>(activity - kActivities.begin());
    Step& step =
        steps_
            .try_emplace({kind, span.name}, Step{.kind = kind, .name = span.name, .first_ns = span.start_ns})
            .first->second;
    step.first_ns = std::min(step.first_ns, span.start_ns);
    step.time_ns += own_time_ns(span.thread == kNoThread ? 0 : chunk.threads[span.thread].id, kind, span);
    ++step.count;
    step.il_bytes = std::max(step.il_bytes, attribute_number(attributes, kJitIlBytes).value_or(0));
    step.code_bytes += attribute_number(attributes, kJitCodeBytes).value_or(0);
    step.tier = attribute_text(attributes, kJitTier);
  }
}

// Spans come as they end, so those that this one encloses have come just before it.
int64_t StartupSteps::own_time_ns(uint64_t thread, StepKind kind, const Span& span) {
  if (outermost_.size() > kMaxThreads) outermost_.clear();
  auto& before = outermost_[{thread, kind}];
  int64_t own_ns = span.end_ns - span.start_ns;
  for (; !before.empty() && before.back().first >= span.start_ns; before.pop_back())
    own_ns -= before.back().second;
  before.emplace_back(span.start_ns, span.end_ns - span.start_ns);
  if (before.size() > kMaxEnclosed) before.pop_front();
  return std::max<int64_t>(own_ns, 0);
}

std::vector<const Step*> StartupSteps::in_order() const {
  std::vector<const Step*> sorted;
  sorted.reserve(steps_.size());
  for (const auto& [key, step] : steps_) sorted.push_back(&step);
  std::ranges::stable_sort(sorted, {}, &Step::first_ns);
  return sorted;
}

StepTotal StartupSteps::total(StepKind kind) const {
  StepTotal sum;
  for (const auto& [key, step] : steps_) {
    if (step.kind == kind)
      sum = {sum.names + 1, sum.count + step.count, sum.time_ns + step.time_ns,
             sum.code_bytes + step.code_bytes};
  }
  return sum;
}

}  // namespace hotprobe::analysis

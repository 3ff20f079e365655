#include "analysis/quality.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "profile/runtime_spans.h"
#include "profile/shared_names.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

std::string counted(uint64_t count, std::string_view what) {
  return fmt::format("{} {}", format_count(static_cast<int64_t>(count)), what);
}

std::string describe_cost(const Recording& facts) {
  const Usage& usage = facts.usage;
  if (!usage.cost_ns) return usage.cpu_limit > 0 ? "cost to the target not measured" : "";
  std::string text = "cost the target ";
  if (const auto share = cost_share(facts)) {
    text += fmt::format("{:.2f}% of its {:.3g} {}", 100 * *share, usage.cpu_limit,
                        usage.cpu_limit == 1 ? "core" : "cores");
  } else {
    text += format_duration(*usage.cost_ns) + " of CPU";
  }
  // The runtime writes these on the target's own threads, where their cost cannot be told from its work.
  if (facts.engine == kEventsEngine || std::ranges::any_of(facts.events, [](Event event) {
        return event != Event::cpu && event != Event::wall;
      }))
    text += " with an estimate for the runtime's events";
  if (usage.longest_pause_ns > 0) text += ", longest pause " + format_duration(usage.longest_pause_ns);
  return text;
}

std::string describe_throttling(const Usage& usage) {
  if (usage.throttled_periods == 0) return "";
  return fmt::format("CPU throttled in {} of {} periods, for {}", usage.throttled_periods,
                     usage.quota_periods, format_duration(usage.throttled_ns));
}

std::string describe(Cleanup cleanup) {
  switch (cleanup) {
    case Cleanup::not_checked:
      return "";
    case Cleanup::verified:
      return "target verified clean";
    case Cleanup::untouched:
      return "nothing was loaded into the target";
    case Cleanup::inert_copy:
      return "the probe is switched off, but the target's loader cannot unmap it";
    case Cleanup::target_gone:
      return "the target has exited";
    case Cleanup::unconfirmed:
      return "could not confirm that the probe has left the target";
  }
  return "";
}

}  // namespace

void Quality::add(const Recording& chunk) {
  std::vector<bool> is_truncated(chunk.stacks.size());
  for (StackId id = 1; id < chunk.stacks.size(); ++id) {
    const Stack& stack = chunk.stacks[id];
    is_truncated[id] = stack.caller == kEmptyStack ? chunk.frames[stack.frame].is_truncation_marker()
                                                   : is_truncated[stack.caller];
  }
  for (const Sample& sample : chunk.samples) {
    StackId code = sample.stack;
    if (code != kEmptyStack && is_type_frame(chunk.frames[chunk.stacks[code].frame]))
      code = chunk.stacks[code].caller;
    const FrameKind leaf =
        code == kEmptyStack ? FrameKind::unknown : chunk.frames[chunk.stacks[code].frame].kind;
    samples += sample.count;
    if (is_truncated[sample.stack]) truncated += sample.count;
    if (leaf == FrameKind::unknown) unnamed += sample.count;
    if (leaf == FrameKind::stripped) stripped += sample.count;
  }
  for (const Loss& loss : chunk.losses) lost += loss.count;
  partial = partial || !chunk.partial_reason.empty();
}

Quality quality_of(const Recording& recording) {
  Quality quality;
  quality.add(recording);
  return quality;
}

std::optional<double> cost_share(const Recording& facts) {
  const double allowed_ns = facts.usage.cpu_limit * static_cast<double>(facts.end_ns - facts.start_ns);
  if (!facts.usage.cost_ns || allowed_ns <= 0) return std::nullopt;
  return static_cast<double>(*facts.usage.cost_ns) / allowed_ns;
}

std::string quality_line(const Quality& quality, const Recording& facts) {
  std::string line =
      fmt::format("{}, {}, {}, {}", counted(quality.samples, quality.samples == 1 ? "sample" : "samples"),
                  counted(quality.lost, "lost"), counted(quality.truncated, "truncated"),
                  counted(quality.unnamed, "unnamed"));
  if (quality.stripped > 0) line += ", " + counted(quality.stripped, "without symbols");
  if (quality.partial) line += ", partial";
  for (const std::string& part :
       {describe_cost(facts), describe_throttling(facts.usage), describe(facts.cleanup)}) {
    if (!part.empty()) line += "; " + part;
  }
  return line;
}

std::string why_empty(const Quality& quality, const Recording& facts) {
  const int64_t duration_ns = facts.end_ns - facts.start_ns;
  const int64_t used_ns = facts.usage.process_cpu_ns;
  if (quality.partial) return facts.partial_reason;
  if (quality.lost > 0) return counted(quality.lost, "were lost");
  if (facts.processes.empty()) return "the file holds none";
  if (facts.events.empty()) return "it holds only other events, which report --view events counts";
  if (std::ranges::none_of(facts.events, [](Event event) { return event <= Event::wall; }))
    return "nothing of the kind happened in " + format_duration(duration_ns);
  if (used_ns > duration_ns / 20 && used_ns > 50 * kMillisecond) {
    return fmt::format("the process used {} of CPU, but none of it was sampled; run hotprobe doctor on it",
                       format_duration(used_ns));
  }
  return fmt::format("the process was idle, using {} of CPU in {}", format_duration(used_ns),
                     format_duration(duration_ns));
}

}  // namespace hotprobe::analysis

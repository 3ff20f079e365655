#include "watch/triggers.h"

#include <fnmatch.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "base/text.h"
#include "profile/marks.h"
#include "profile/request_spans.h"

namespace hotprobe::watch {

using namespace profile;

namespace {

constexpr size_t kCpuStretches = 3;
constexpr int64_t kFindingPeriodNs = 10 * kSecond;

std::atomic<bool> has_signal = false;

std::string test_memory(const Rule& rule, const Recording& chunk) {
  std::map<std::string_view, double> latest;
  const auto share_of_limit = [&](std::string_view used, double limit, std::string_view whose,
                                  std::string_view what) {
    if (!rule.is_share || limit <= 0 || latest[used] < rule.level * limit) return std::string();
    return fmt::format("{} used {} of {} {}", whose, format_bytes(static_cast<uint64_t>(latest[used])), what,
                       format_bytes(static_cast<uint64_t>(limit)));
  };
  for (const auto& [time_ns, name, value] : chunk.counters) {
    latest[name] = value;
    std::string cause;
    if (name == kResidentCounter && !rule.is_share && value >= rule.level)
      cause = "the process used " + format_bytes(static_cast<uint64_t>(value));
    if (name == kContainerLimitCounter)
      cause = share_of_limit(kContainerCounter, value, "its container", "its limit of");
    if (name == kMachineMemoryCounter)
      cause = share_of_limit(kResidentCounter, value, "the process", "the machine's");
    if (name == kMemoryLimitCounter)
      cause = share_of_limit(kMemoryCounter, value, "a worker", "its memory_limit of");
    if (!cause.empty()) return cause;
  }
  return "";
}

std::string test_gc(const Rule& rule, const Recording& chunk) {
  for (const Span& span : chunk.spans) {
    if (span.name == kGcPauseSpan && static_cast<double>(span.end_ns - span.start_ns) >= rule.level)
      return "a collection paused the process for " + format_duration(span.end_ns - span.start_ns);
  }
  return "";
}

// Without a *, a part of the name will do.
std::string test_method(const Rule& rule, const Recording& chunk) {
  const std::string pattern = to_lower(rule.pattern);
  for (const Frame& frame : chunk.frames) {
    const std::string name = to_lower(frame.name());
    if (name.contains(pattern) ||
        (pattern.contains('*') && fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0))
      return frame.name() + " was on a stack";
  }
  return "";
}

// An end whose kind is not known may be a crash.
std::string test_end(const Rule& rule, const Recording& chunk) {
  for (const Span& span : chunk.spans) {
    if (span.name != kEndSpan) continue;
    const Labels& attributes = chunk.label_sets[span.attributes];
    const std::string_view how = analysis::attribute_text(attributes, kEndKind);
    if (rule.kind == Rule::Kind::exit && attributes.contains(kEndOfWorker)) continue;
    if (rule.kind == Rule::Kind::exit ||
        (rule.kind == Rule::Kind::oom ? how == kEndedByOomKill : how != kEndedWell))
      return std::string(analysis::attribute_text(attributes, kEndText));
  }
  // A runtime behind a port only falls silent.
  const bool is_gone = chunk.end_reason == EndReason::target_gone && chunk.usage.cpu_limit == 0;
  return is_gone && rule.kind != Rule::Kind::oom ? chunk.partial_reason : "";
}

}  // namespace

bool tells_of_end(const Recording& chunk) {
  return chunk.end_reason == EndReason::target_gone ||
         std::ranges::any_of(chunk.spans, [&](const Span& span) {
           return span.name == kEndSpan && !chunk.label_sets[span.attributes].contains(kEndOfWorker);
         });
}

void catch_trigger_signal() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { has_signal = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
}

bool take_trigger_signal() {
  return has_signal.exchange(false);
}

Triggers::Triggers(std::vector<Rule> rules, analysis::FrameRules frame_rules, int64_t cooldown_ns,
                   LastFirings earlier)
    : frame_rules_(frame_rules), cooldown_ns_(cooldown_ns), fired_ns_(std::move(earlier)) {
  if (std::ranges::count(rules, Rule::Kind::signal, &Rule::kind) == 0) rules.push_back({.text = "signal"});
  // One end fires only the rule that says most.
  std::ranges::stable_sort(rules, std::greater(), &Rule::kind);
  for (Rule& rule : rules) {
    if (rule.kind == Rule::Kind::finding)
      recent_.emplace(frame_rules_, analysis::SummaryOptions{.detail = analysis::CallTree::Detail::lines});
    states_.push_back({std::move(rule)});
  }
}

bool Triggers::takes_any_finding() const {
  return std::ranges::any_of(states_, [](const State& state) {
    return state.rule.kind == Rule::Kind::finding && state.rule.pattern.empty();
  });
}

void Triggers::take_in(const Recording& chunk) {
  // The kernel's figure has only the master of a pool.
  int64_t sampled_ns = 0;
  std::map<std::string, int64_t> met_ns;
  for (const Sample& sample : chunk.samples) {
    if (sample.event == Event::cpu) sampled_ns += sample.weight;
    if (sample.context == kNoContext || sample.event > Event::wall) continue;
    const std::string& id = chunk.outermost(sample.context).span_id;
    int64_t& first_ns =
        met_ns.try_emplace(id, first_met_ns_.contains(id) ? first_met_ns_.at(id) : INT64_MAX).first->second;
    first_ns = std::min(first_ns, sample.time_ns);
  }
  first_met_ns_ = std::move(met_ns);
  const bool is_pool = chunk.usage.process_cpu_ns < sampled_ns / 2;
  stretches_.push_back({is_pool ? sampled_ns : chunk.usage.process_cpu_ns, chunk.end_ns - chunk.start_ns});
  if (stretches_.size() > kCpuStretches) stretches_.pop_front();

  findings_.reset();
  if (!recent_) return;
  if (recent_->duration_ns() >= kFindingPeriodNs)
    recent_.emplace(frame_rules_, analysis::SummaryOptions{.detail = analysis::CallTree::Detail::lines});
  recent_->add(chunk);
  if (recent_->duration_ns() >= kFindingPeriodNs) findings_ = recent_->findings();
}

std::string Triggers::test_cpu(const Rule& rule, const Recording& chunk) const {
  Stretch all;
  for (const auto& [cpu_ns, duration_ns] : stretches_)
    all = {all.cpu_ns + cpu_ns, all.duration_ns + duration_ns};
  const double cores = analysis::share_of(all.cpu_ns, all.duration_ns), limit = chunk.usage.cpu_limit;
  if (stretches_.size() < kCpuStretches || limit == 0 || cores < rule.level * (rule.is_share ? limit : 1))
    return "";
  return fmt::format("the process used {:.2f} of {:.3g} cores for {}", cores, limit,
                     format_duration(all.duration_ns));
}

// Its span comes only at its end, so samples tell of one that hangs.
std::string Triggers::test_request(const Rule& rule, const Recording& chunk) const {
  for (const Span& span : chunk.spans) {
    if (analysis::attribute_text(chunk.label_sets[span.attributes], kActivity) == kRequestActivity &&
        static_cast<double>(span.end_ns - span.start_ns) >= rule.level)
      return fmt::format("{} took {}", span.name, format_duration(span.end_ns - span.start_ns));
  }
  for (const Sample& sample : chunk.samples) {
    if (sample.context == kNoContext || sample.event > Event::wall) continue;
    // A wall sample goes on until the next look, and the request may not.
    const int64_t seen_for_ns =
        sample.event == Event::wall && sample.count > 1 ? sample.weight - sample.weight / sample.count : 0;
    const int64_t age_ns =
        sample.time_ns + seen_for_ns - first_met_ns_.at(chunk.outermost(sample.context).span_id);
    const std::string endpoint = analysis::endpoint_of(chunk.label_sets[sample.labels]);
    if (sample.count > 0 && !endpoint.empty() && static_cast<double>(age_ns) >= rule.level)
      return fmt::format("{} has run for {}", endpoint, format_duration(age_ns));
  }
  return "";
}

std::string Triggers::test_findings(State& state, int64_t now_ns) {
  if (!findings_) return "";
  const std::set<std::string> known = std::exchange(state.findings, {});
  std::string cause;
  for (const analysis::Finding& finding : *findings_) {
    if (!state.rule.pattern.empty() && finding.kind != state.rule.pattern) continue;
    const std::string key = finding.kind + finding.site.endpoint;
    if (!known.contains(key) && is_cooling(state.rule, now_ns)) continue;
    if (!known.contains(key) && cause.empty()) cause = finding.title;
    state.findings.insert(key);
  }
  return cause;
}

std::string Triggers::test(State& state, const Recording& chunk) {
  const Rule& rule = state.rule;
  switch (rule.kind) {
    case Rule::Kind::cpu:
      return test_cpu(rule, chunk);
    case Rule::Kind::memory:
      return test_memory(rule, chunk);
    case Rule::Kind::request:
      return test_request(rule, chunk);
    case Rule::Kind::gc:
      return test_gc(rule, chunk);
    case Rule::Kind::finding:
      return test_findings(state, chunk.end_ns);
    case Rule::Kind::method:
      return test_method(rule, chunk);
    case Rule::Kind::signal:
      return take_trigger_signal() ? "hotprobe got SIGUSR1" : "";
    default:
      return test_end(rule, chunk);
  }
}

bool Triggers::is_cooling(const Rule& rule, int64_t now_ns) const {
  const auto last = fired_ns_.find(rule.kind);
  return rule.kind != Rule::Kind::signal && last != fired_ns_.end() &&
         std::abs(now_ns - last->second) < cooldown_ns_;
}

std::vector<Firing> Triggers::add(Recording& chunk) {
  take_in(chunk);
  std::vector<Firing> firings;
  bool has_ended = false;
  const bool is_own_end = tells_of_end(chunk);
  if (is_own_end)
    std::erase_if(fired_ns_, [&](const auto& entry) { return fired_for_worker_.contains(entry.first); });
  for (State& state : states_) {
    const Rule& rule = state.rule;
    std::string cause = test(state, chunk);
    if (cause.empty()) {
      state.is_armed = state.is_armed || rule.kind != Rule::Kind::memory || !chunk.counters.empty();
      continue;
    }
    if ((rule.is_about_end() && std::exchange(has_ended, true)) || !state.is_armed ||
        is_cooling(rule, chunk.end_ns))
      continue;
    state.is_armed = rule.kind > Rule::Kind::memory;
    fired_ns_[rule.kind] = chunk.end_ns;
    if (rule.is_about_end() && !is_own_end) fired_for_worker_.insert(rule.kind);
    firings.push_back({rule, chunk.end_ns, std::move(cause)});
  }
  for (const Firing& firing : firings)
    add_mark(chunk, kTriggerSpan, firing.time_ns,
             {{kTriggerRule, valid_utf8(firing.rule.text)}, {kTriggerCause, firing.cause}});
  return firings;
}

}  // namespace hotprobe::watch

#include "analysis/summary.h"

#include <algorithm>
#include <utility>

#include "analysis/causes.h"
#include "profile/runtime_spans.h"

namespace hotprobe::analysis {

using namespace profile;

void Summary::add(const Recording& chunk) {
  fact_merger_.add(facts_, chunk);
  quality_.add(chunk);
  endpoints_.add(chunk);
  workers_.add(chunk);
  gc_.add(chunk);
  startup_.add(chunk);
  ledger_.add(chunk, tree_.rules());
  marks_.add(chunk);
  memory_.add(chunk);
  for (const Loss& loss : chunk.losses) losses_[loss.reason] += loss.count;

  const std::vector<StackId> nodes = tree_.add(chunk);
  for (const Sample& sample : chunk.samples) {
    NodeTallies& tallies = tallies_[sample.event];
    tallies.resize(tree_.nodes().size());
    tallies[nodes[sample.stack]] += {sample.weight, sample.count};
  }
  if (chunk.label_sets.size() > 1 || chunk.contexts.size() > 1) {
    classifier_.update(tree_);
    requests_.add(chunk, tree_, nodes, classifier_);
    queries_.add(chunk, tree_, nodes, classifier_);
    details_.add(chunk, tree_, nodes, classifier_);
  }
  if (!only_findings_) {
    threads_.add(chunk, tree_, nodes, facts_.start_ns);
    wall_stacks_.add(chunk, tree_, nodes);
    if (always_cpu_stacks_ || default_stack_event() == Event::cpu) cpu_stacks_.add(chunk, tree_, nodes);
  }
  if (method_tree_) {
    diagnoser_.add(chunk, *method_tree_, method_tree_->add(chunk), facts_.start_ns);
  } else {
    diagnoser_.add(chunk, tree_, nodes, facts_.start_ns);
  }
}

std::vector<Finding> Summary::findings(std::vector<Finding> known) const {
  const auto more = std::back_inserter(known);
  if (known.empty()) std::ranges::copy(marks_.findings(), more);
  std::ranges::move(workers_.findings(duration_ns()), more);
  std::ranges::move(diagnoser_.findings(facts_, method_tree_ ? *method_tree_ : tree_), more);
  for (const auto find :
       {find_cpu_causes, find_query_causes, find_wait_causes, find_slow_requests, find_memory_causes})
    find(*this, known);
  std::set<std::pair<std::string_view, std::string_view>> replicas;
  for (const Process& process : facts_.processes)
    replicas.emplace(attribute_text(process.labels, "host"), attribute_text(process.labels, "pod"));
  if (replicas.size() > 1)
    std::erase_if(known, [](const Finding& finding) { return !holds_for_replicas(finding); });
  rank_findings(*this, known);
  const std::span<const Advice> advice = words().advice;
  for (Finding& finding : known) {
    if (const auto own = std::ranges::find(advice, finding.kind, &Advice::kind); own != advice.end())
      finding.advice = own->text;
  }
  return known;
}

RuntimeWords Summary::words() const {
  for (const Process& process : facts_.processes) {
    for (const RuntimeRules& rules : tree_.rules()) {
      if (rules.words.id == process.runtime) return rules.words;
    }
  }
  return {};
}

std::vector<Finding> diagnose(const Recording& recording, FrameRules rules) {
  Summary summary(rules, {.only_findings = true});
  summary.add(recording);
  return summary.findings();
}

bool Summary::requests_mostly_wait() const {
  int64_t wall_ns = 0, waiting_ns = 0;
  for (const HotEndpoint& endpoint : endpoints_.busiest_first()) {
    wall_ns += endpoint.wall_ns;
    waiting_ns += endpoint.waiting_ns;
  }
  return !workers_.memory().empty() && waiting_ns > wall_ns / 2;
}

Event Summary::default_event() const {
  if (!tallies_.empty()) return tallies_.begin()->first;
  return facts_.events.empty() ? Event::cpu : facts_.events.front();
}

Event Summary::default_stack_event() const {
  return std::ranges::count(facts_.events, Event::wall) > 0 ? Event::wall : Event::cpu;
}

Tally Summary::total(Event event) const {
  Tally sum;
  if (!has(event)) return sum;
  for (const Tally& tally : tallies_.at(event)) sum += tally;
  return sum;
}

std::vector<HotMethod> Summary::methods(Event event) const {
  return has(event) ? hot_methods(tree_, tallies_.at(event)) : std::vector<HotMethod>();
}

std::vector<HotMethod> Summary::methods_without_types(Event event) const {
  if (!has(event)) return {};
  NodeTallies tallies = tallies_.at(event);
  for (StackId node = 1; node < tallies.size(); ++node) {
    if (is_type_frame(tree_.leaf(node)))
      tallies[tree_.nodes()[node].caller] += std::exchange(tallies[node], {});
  }
  return hot_methods(tree_, tallies);
}

std::vector<HotStack> Summary::stacks(Event event, bool include_idle) const {
  return (event == Event::wall ? wall_stacks_ : cpu_stacks_).ranked(tree_, include_idle);
}

}  // namespace hotprobe::analysis

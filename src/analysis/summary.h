#pragma once

#include <map>

#include "analysis/endpoints.h"
#include "analysis/findings.h"
#include "analysis/gc_totals.h"
#include "analysis/hot_methods.h"
#include "analysis/hot_stacks.h"
#include "analysis/hot_threads.h"
#include "analysis/ledger.h"
#include "analysis/marks.h"
#include "analysis/memory_course.h"
#include "analysis/quality.h"
#include "analysis/requests.h"
#include "analysis/sample_details.h"
#include "analysis/startup_steps.h"
#include "analysis/workers.h"
#include "profile/merger.h"

namespace hotprobe::analysis {

struct SummaryOptions {
  CallTree::Detail detail = CallTree::Detail::methods;
  ThreadTable::Keep threads = ThreadTable::Keep::busiest;
  bool always_cpu_stacks = false;  // otherwise hot stacks of cpu are gathered only where there is no wall
  bool each_collection = false;
  bool each_request = false;
  bool only_findings = false;  // threads and hot stacks stay empty
};

// Everything that the text and JSON views show, gathered chunk by chunk. With the default options its memory
// follows the distinct stacks and the living threads, not the length of the capture.
class Summary {
 public:
  explicit Summary(FrameRules rules, const SummaryOptions& options = {})
      : tree_(rules, options.detail),
        threads_(options.threads),
        always_cpu_stacks_(options.always_cpu_stacks),
        only_findings_(options.only_findings),
        gc_(options.each_collection),
        requests_(options.each_request) {
    if (options.detail == CallTree::Detail::lines) method_tree_.emplace(rules);
  }

  void add(const profile::Recording& chunk);
  // Of a chunk that has nothing else.
  void add_marks(const profile::Recording& chunk) { marks_.add(chunk); }

  // A Recording without tables: time range, processes, usage, notes and so on.
  const profile::Recording& facts() const { return facts_; }
  int64_t duration_ns() const { return std::max<int64_t>(0, facts_.end_ns - facts_.start_ns); }
  // Of the runtime of its first process that has a known one.
  RuntimeWords words() const;
  const Quality& quality() const { return quality_; }
  const std::map<std::string, uint64_t>& losses_by_reason() const { return losses_; }
  const CallTree& tree() const { return tree_; }
  const EndpointTable& endpoints() const { return endpoints_; }
  const RequestTable& requests() const { return requests_; }
  const QueryTable& queries() const { return queries_; }
  const SampleDetails& details() const { return details_; }
  const ThreadTable& threads() const { return threads_; }
  const WorkerFacts& workers() const { return workers_; }
  const GcTotals& gc() const { return gc_; }
  const Ledger& ledger() const { return ledger_; }
  const Marks& marks() const { return marks_; }
  const MemoryCourse& memory() const { return memory_; }
  const StartupSteps& startup() const { return startup_; }

  bool has(profile::Event event) const { return tallies_.contains(event); }
  // cpu if it has samples, else the first event that has.
  profile::Event default_event() const;
  // wall if it was recorded, else cpu.
  profile::Event default_stack_event() const;
  Tally total(profile::Event event) const;

  std::vector<HotMethod> methods(profile::Event event) const;
  // The same with the weight of each allocated or thrown type given to the method above it.
  std::vector<HotMethod> methods_without_types(profile::Event event) const;
  // With `stack` a node of tree(). The event is wall or cpu.
  std::vector<HotStack> stacks(profile::Event event, bool include_idle) const;
  // The likely cause first. `known` are deadlocks that were read just now, and replace those in the chunks.
  std::vector<Finding> findings(std::vector<Finding> known = {}) const;
  // Whether workers serve requests, and spend most of that time asleep.
  bool requests_mostly_wait() const;

 private:
  profile::Recording facts_;
  profile::FactMerger fact_merger_;
  Quality quality_;
  std::map<std::string, uint64_t> losses_;
  CallTree tree_;
  std::optional<CallTree> method_tree_;  // for diagnoses, where tree_ has lines
  std::map<profile::Event, NodeTallies> tallies_;
  EndpointTable endpoints_;
  ThreadTable threads_;
  HotStackFinder wall_stacks_{profile::Event::wall};
  HotStackFinder cpu_stacks_{profile::Event::cpu};
  bool always_cpu_stacks_;
  bool only_findings_;
  Diagnoser diagnoser_;
  WorkerFacts workers_;
  GcTotals gc_;
  StartupSteps startup_;
  ActivityClassifier classifier_;
  RequestTable requests_;
  QueryTable queries_;
  SampleDetails details_;
  Ledger ledger_;
  Marks marks_;
  MemoryCourse memory_;
};

std::vector<Finding> diagnose(const profile::Recording& recording, FrameRules rules);

}  // namespace hotprobe::analysis

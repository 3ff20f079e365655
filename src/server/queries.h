// What the routes ask of a store, with all that does not depend on which store it is.
#pragma once

#include "analysis/frame_rules.h"
#include "server/limits.h"
#include "server/marks.h"
#include "server/problem.h"
#include "server/service_list.h"
#include "server/store.h"

namespace hotprobe::server {

enum class Detail : uint8_t {
  totals,
  timeline,
  timeline_if_cheap,
  chain,  // totals, in which the newest profiles keep their times: see ProfileChain
};

struct MergeOptions {
  std::optional<profile::Event> event;  // the others may then be left out
  Detail detail = Detail::totals;
  // Totals then last as long as their profiles together, so 3 replicas compare fairly with 30.
  bool process_duration = false;
  std::optional<uint64_t> trace;  // only its samples; it needs a timeline
};

struct Merged {
  profile::Recording recording;
  Sums sums;
  bool has_timeline = false;
  std::vector<Series> series;  // the latest first
  std::set<Mark> marks;        // unless an event other than cpu was asked for
};

struct Chart {
  int64_t from_s = 0;
  int64_t to_s = 0;
  int64_t step_s = 0;
  bool plain_counts = false;
  std::vector<Point> points;  // in time order
  struct Part {
    std::string value;
    std::map<int64_t, int64_t> weights;  // by the time of a point
  };
  std::vector<Part> parts;  // the heaviest first
};

struct TracePlace {
  std::string service;
  int64_t from_s = 0;
  int64_t to_s = 0;
};

// Empty if it has none.
std::string label_of(const Series& series, const std::string& name);

// Lives for one request, whose queries share its deadline and its memory.
class Queries {
 public:
  Queries(Store& store, analysis::FrameRules frame_rules, const Limits& limits, MemoryPool& pool,
          int64_t now_s)
      : store_(store),
        frame_rules_(frame_rules),
        oldest_s_(limits.oldest_s(now_s)),
        memory_(pool),
        limits_{.deadline = Deadline::after(limits.query_timeout_ns), .memory = &memory_} {}

  // For what a route makes of an answer.
  const QueryLimits& limits() const { return limits_; }
  analysis::FrameRules frame_rules() const { return frame_rules_; }

  Outcome<ServiceList> services(const Selector& selector);
  // The latest first.
  Outcome<std::vector<Series>> series(const Selector& selector);
  Outcome<Sums> sums(const Selector& selector);
  Outcome<Chart> chart(const Selector& asked, std::optional<int64_t> step_s);
  Outcome<Merged> merge(const Selector& selector, const MergeOptions& options);
  // With their labels, and each with the start of its step as its time.
  Outcome<profile::Recording> totals_by_step(const Selector& selector, profile::Event event, int64_t step_s);
  Outcome<std::vector<TracePlace>> find_trace(const Selector& selector, uint64_t trace);

 private:
  Selector kept(Selector selector) const;
  // Narrows the selector to one unit.
  Outcome<std::vector<Series>> series_of_one_unit(Selector& selector, size_t* left_out = nullptr);
  Outcome<profile::Recording> timeline(const Selector& selector, const Sums& sums);
  Outcome<profile::Recording> chain(const Selector& selector, std::pair<int64_t, int64_t> extent,
                                    Sums newest_sums);

  Store& store_;
  analysis::FrameRules frame_rules_;
  int64_t oldest_s_;
  QueryMemory memory_;
  QueryLimits limits_;
};

}  // namespace hotprobe::server

// Tries rules on the chunks of a capture, which should be about a second long.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "analysis/summary.h"
#include "watch/rule.h"

namespace hotprobe::watch {

constexpr int64_t kWatchedChunkNs = kSecond;
// From a firing until its end.
constexpr profile::Rates kRaisedRates{.cpu_hz = 99, .wall_hz = 10};

struct Firing {
  Rule rule;
  int64_t time_ns = 0;
  std::string cause;  // "the process used 1.9 of 2 cores"
};

// When each kind of rule has last fired.
using LastFirings = std::map<Rule::Kind, int64_t>;

// Not just one of its workers.
bool tells_of_end(const profile::Recording& chunk);

// From now on SIGUSR1 fires the rule `signal`, which is always on, once.
void catch_trigger_signal();
bool take_trigger_signal();

class Triggers {
 public:
  Triggers(std::vector<Rule> rules, analysis::FrameRules frame_rules, int64_t cooldown_ns,
           LastFirings earlier = {});

  // Each firing also becomes a span of the chunk. A level fires as it is passed, and a finding as it comes
  // up.
  std::vector<Firing> add(profile::Recording& chunk);

  bool takes_any_finding() const;
  // Of the last few chunks; null if no rule needs it.
  const analysis::Summary* recent() const { return recent_ ? &*recent_ : nullptr; }

 private:
  struct State {
    Rule rule;
    bool is_armed = true;
    std::set<std::string> findings;  // that it has fired for, and that are still there
  };
  struct Stretch {
    int64_t cpu_ns = 0;
    int64_t duration_ns = 0;
  };

  void take_in(const profile::Recording& chunk);
  bool is_cooling(const Rule& rule, int64_t now_ns) const;
  // Each gives the cause, or nothing.
  std::string test(State& state, const profile::Recording& chunk);
  std::string test_cpu(const Rule& rule, const profile::Recording& chunk) const;
  std::string test_request(const Rule& rule, const profile::Recording& chunk) const;
  std::string test_findings(State& state, int64_t now_ns);

  std::vector<State> states_;
  analysis::FrameRules frame_rules_;
  int64_t cooldown_ns_;
  LastFirings fired_ns_;
  std::set<Rule::Kind> fired_for_worker_;  // their rest does not hold for the end of the process itself
  std::deque<Stretch> stretches_;
  std::map<std::string, int64_t> first_met_ns_;  // of the requests that the last chunk's samples are in
  std::optional<analysis::Summary> recent_;
  std::optional<std::vector<analysis::Finding>> findings_;  // only for the chunk that ends a period
};

}  // namespace hotprobe::watch

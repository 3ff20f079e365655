// Single requests, and the queries that they make.
#pragma once

#include <deque>
#include <unordered_map>

#include "analysis/activity.h"

namespace hotprobe::analysis {

struct RequestStep {
  enum class Kind : uint8_t { query, cpu, blocked };
  Kind kind = Kind::query;
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  std::string name;  // of a sample, the user's deepest method
  std::string status;
  std::string query;    // that a sample's thread runs
  uint64_t thread = 0;  // the id of a sample's, if it has one
};

// The status of a query of which only samples tell. It may be several in a row.
constexpr std::string_view kSampledStatus = "sampled";

std::string_view to_string(RequestStep::Kind kind);

struct TimedRequest {
  std::string name;
  std::string status;
  profile::Context context;
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  std::vector<RequestStep> steps;

  int64_t time_ns(RequestStep::Kind kind) const;
  size_t count(RequestStep::Kind kind) const;
};

class RequestTable {
 public:
  // Otherwise it keeps only the slowest, of all and of each endpoint.
  explicit RequestTable(bool keeps_all) : keeps_all_(keeps_all) {}

  // `nodes` is what tree.add(chunk) returned, and the classifier knows the tree.
  void add(const profile::Recording& chunk, const CallTree& tree, std::span<const profile::StackId> nodes,
           const ActivityClassifier& classifier);
  // Each with its steps in order.
  std::vector<TimedRequest> slowest_first(int64_t least_ns = 0) const;
  uint64_t count() const { return count_; }
  // Of the latest requests.
  size_t ended_between(int64_t from_ns, int64_t to_ns) const;

 private:
  void learn_aliases(const profile::Recording& chunk);
  void drop_fast_ones();

  bool keeps_all_;
  uint64_t count_ = 0;
  std::deque<int64_t> ends_ns_;
  std::unordered_map<std::string, TimedRequest> requests_;  // by span id
  // A request is told when it is over, and so can come chunks after its samples.
  std::unordered_map<std::string, std::vector<RequestStep>> early_steps_;
  std::deque<std::string> early_order_;
  // A request tells its trace only as it ends. Before, only its samples know which id stands for it.
  std::unordered_map<std::string, profile::Context> aliases_;
};

struct HotQuery {
  std::string name;
  std::string endpoint;
  std::string method;             // the user's that runs it, where a sample has met it
  std::optional<uint64_t> count;  // none if only samples tell of it, or only some windows
  int64_t time_ns = 0;
  std::optional<int64_t> longest_ns;
  uint64_t requests = 0;                    // that have made it
  std::optional<uint64_t> estimated_count;  // where there is no count
  std::string place;                        // of that method: "Orders.php:12"
  uint64_t spans = 0;                       // the calls or waits that were timed, also in windows
  int64_t waits_ns = 0;                     // of those from which the count is estimated
  uint64_t long_waits = 0;                  // those of them that samples cannot miss
  int64_t long_waits_ns = 0;

  const std::string& caller() const { return endpoint.empty() ? method : endpoint; }
  std::optional<double> per_request() const;
  bool is_http() const;
};

class QueryTable {
 public:
  void add(const profile::Recording& chunk, const CallTree& tree, std::span<const profile::StackId> nodes,
           const ActivityClassifier& classifier);
  std::vector<HotQuery> longest_first() const;

 private:
  struct Entry {
    HotQuery told;
    bool is_thinned = false;
    std::string last_request;
    int64_t cpu_ns = 0;
    int64_t wall_ns = 0;
    std::map<std::pair<std::string, std::string>, int64_t> callers;  // by method and place
  };

  Entry& entry_for(const std::string& name, const profile::Labels& labels);

  std::map<std::pair<std::string, std::string>, Entry> entries_;
};

}  // namespace hotprobe::analysis

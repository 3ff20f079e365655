// Samples by the web request that they were taken in.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "profile/recording.h"

namespace hotprobe::analysis {

// "GET /cart"; empty outside a request.
std::string endpoint_of(const profile::Labels& labels);

// How many requests or waits a span counts as.
uint64_t stands_for(const profile::Labels& attributes);

// Of finished requests, in fixed memory.
class Durations {
 public:
  void add(int64_t duration_ns);
  uint64_t count() const { return count_; }
  uint64_t count_above(int64_t duration_ns) const;
  // Each is none without any. A quantile is up to 1% too high.
  std::optional<int64_t> mean_ns() const;
  std::optional<int64_t> quantile_ns(double quantile) const;

 private:
  uint64_t count_ = 0;
  double sum_ns_ = 0;
  int64_t longest_ns_ = 0;
  std::map<int, uint64_t> counts_;  // by logarithm
};

struct HotEndpoint {
  std::string name;
  int64_t cpu_ns = 0;
  int64_t wall_ns = 0;
  int64_t runnable_ns = 0;  // this and waiting_ns are parts of wall_ns
  int64_t waiting_ns = 0;
  uint64_t samples = 0;
  std::optional<uint64_t> requests;   // none if they were not all recorded
  std::optional<int64_t> longest_ns;  // also of one that had not finished
  bool is_partial = false;            // some of its requests were only met by chance
  int64_t request_ns = 0;
  Durations durations;
  std::optional<int64_t> warm_ns;  // by then its first few requests had finished
};

class EndpointTable {
 public:
  void add(const profile::Recording& chunk);
  std::vector<HotEndpoint> busiest_first() const;
  // Null if there is none. Its `requests` are all of them only if has_counts().
  const HotEndpoint* find(const std::string& name) const;
  bool has_counts() const { return !is_thinned_ && !has_partial_row_; }

 private:
  HotEndpoint* row_for(const profile::Labels& labels);

  std::map<std::string, HotEndpoint> endpoints_;
  bool is_thinned_ = false;
  bool has_partial_row_ = false;
};

// `pattern` is a path, or a method and a path, in which * stands for anything: "/cart", "POST /api/*".
bool endpoint_matches(std::string_view pattern, const profile::Labels& labels);

}  // namespace hotprobe::analysis

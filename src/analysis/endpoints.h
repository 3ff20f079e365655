// Samples by the web request that they were taken in.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "profile/recording.h"

namespace hotprobe::analysis {

// "GET /cart"; empty outside a request.
std::string endpoint_of(const profile::Labels& labels);

struct HotEndpoint {
  std::string name;
  int64_t cpu_ns = 0;
  int64_t wall_ns = 0;
  int64_t runnable_ns = 0;  // this and waiting_ns are parts of wall_ns
  int64_t waiting_ns = 0;
  uint64_t samples = 0;
};

class EndpointTable {
 public:
  void add(const profile::Recording& chunk);
  std::vector<HotEndpoint> busiest_first() const;

 private:
  std::map<std::string, HotEndpoint> endpoints_;
};

// `pattern` is a path, or a method and a path, in which * stands for anything: "/cart", "POST /api/*".
bool endpoint_matches(std::string_view pattern, const profile::Labels& labels);

}  // namespace hotprobe::analysis

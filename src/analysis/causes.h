// From the evidence in a summary to its findings.
#pragma once

#include <span>

#include "analysis/summary.h"

namespace hotprobe::analysis {

// Each adds those of its subject.
void find_cpu_causes(const Summary& summary, std::vector<Finding>& found);
void find_query_causes(const Summary& summary, std::vector<Finding>& found);
void find_wait_causes(const Summary& summary, std::vector<Finding>& found);
void find_slow_requests(const Summary& summary, std::vector<Finding>& found);
void find_memory_causes(const Summary& summary, std::vector<Finding>& found);

// Drops those that only repeat another, and puts causes before their symptoms.
void rank_findings(const Summary& summary, std::vector<Finding>& found);
// Whether its evidence is still true of the samples of several processes together.
bool holds_for_replicas(const Finding& finding);
bool comes_before(const Finding& one, const Finding& other);

// Of all findings, in the order of their ranks.
std::vector<std::string_view> finding_kinds();

// "GET /cart", or else `otherwise`.
inline std::string endpoint_or(const Site& site, std::string_view otherwise) {
  return std::string(site.endpoint.empty() ? otherwise : site.endpoint);
}

// " in Shop.Orders.Load", or nothing.
inline std::string in_method(const Site& site) {
  return site.method.empty() ? "" : " in " + site.method;
}

}  // namespace hotprobe::analysis

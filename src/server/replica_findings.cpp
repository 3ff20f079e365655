#include "server/replica_findings.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/causes.h"
#include "analysis/summary.h"

namespace hotprobe::server {
namespace {

using analysis::Finding;

constexpr size_t kReplicasJudged = 20;

std::string replica_name(const Series& series) {
  const std::string pod = label_of(series, "pod"), host = label_of(series, "host");
  return !pod.empty() ? pod
                      : fmt::format("pid {}{}{}", label_of(series, "pid"), host.empty() ? "" : " on ", host);
}

// Another process may have all its labels, and more.
Selector only(const Series& wanted, Selector selector, std::span<const Series> all) {
  for (const Series& each : all) {
    for (const auto& [name, value] : each.labels) selector.labels[name] = label_of(wanted, name);
  }
  return selector;
}

}  // namespace

Outcome<std::optional<std::vector<Finding>>> find_in_replicas(Queries& queries, const Selector& selector,
                                                              const Merged& merged) {
  if (merged.series.size() < 2) return std::nullopt;
  std::vector<Finding> found = analysis::diagnose(merged.recording, queries.frame_rules());
  std::erase_if(found, [](const Finding& finding) { return !analysis::holds_for_replicas(finding); });
  if (!merged.has_timeline) return found;
  const size_t shared = found.size();
  std::vector<std::vector<std::string>> replicas(shared);
  for (const Series& series : merged.series | std::views::take(kReplicasJudged)) {
    const uint64_t used_bytes = queries.limits().memory->used();
    HP_OBTAIN(const Merged own,
              queries.merge(only(series, selector, merged.series), {.detail = Detail::timeline}));
    for (Finding& finding : analysis::diagnose(own.recording, queries.frame_rules())) {
      const size_t at = std::ranges::find_if(found,
                                             [&](const Finding& known) {
                                               return known.kind == finding.kind &&
                                                      known.site.method == finding.site.method &&
                                                      known.site.endpoint == finding.site.endpoint;
                                             }) -
                        found.begin();
      if (at == found.size()) found.push_back(std::move(finding));
      replicas.resize(found.size());
      replicas[at].push_back(replica_name(series));
    }
    queries.limits().give_back(queries.limits().memory->used() - used_bytes);
  }
  for (size_t at = shared; at < found.size(); ++at) {
    found[at].evidence.push_back(
        fmt::format("seen in {}{}", fmt::join(replicas[at], ", "),
                    replicas[at].size() > 1 ? "; the figures are those of the first" : ""));
  }
  std::ranges::stable_sort(found, analysis::comes_before);
  return found;
}

}  // namespace hotprobe::server

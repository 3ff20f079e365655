#include "server/ranking.h"

#include <algorithm>

#include "analysis/finding.h"
#include "server/upload.h"

namespace hotprobe::server {
namespace {

constexpr int64_t kComparedS = 3600;
constexpr int64_t kVersionsWithinS = 7 * 86'400;

struct Stay {
  int64_t first_s = INT64_MAX;
  int64_t last_s = 0;
};

Outcome<double> cores_of_process(Queries& queries, Selector selector, const std::string& version, Stay stay) {
  selector.labels["version"] = version;
  selector.from_s = std::max<int64_t>(0, stay.last_s + 1 - kComparedS);
  selector.to_s = stay.last_s + 1;
  HP_OBTAIN(const Sums sums, queries.sums(selector));
  return analysis::share_of(sums.weights.front(), sums.duration_ns);
}

// Versions are in the order in which they first appeared.
Outcome<> add_growth(Queries& queries, const Selector& selector, std::span<const Series> series, Rank& rank) {
  std::map<std::string, Stay> stays;
  for (const Series& each : series) {
    Stay& stay = stays[label_of(each, "version")];
    stay = {std::min(stay.first_s, each.first_s), std::max(stay.last_s, each.last_s)};
  }
  stays.erase("");
  std::vector<std::pair<std::string, Stay>> versions(stays.begin(), stays.end());
  std::ranges::stable_sort(versions, std::greater(), [](const auto& entry) { return entry.second.first_s; });
  if (!versions.empty()) rank.version = versions[0].first;
  if (versions.size() < 2) return {};
  rank.former_version = versions[1].first;
  HP_OBTAIN(const double after, cores_of_process(queries, selector, versions[0].first, versions[0].second));
  HP_OBTAIN(const double before, cores_of_process(queries, selector, versions[1].first, versions[1].second));
  if (before > 0) rank.growth = after / before - 1;
  return {};
}

}  // namespace

Outcome<std::vector<Rank>> rank_services(Queries& queries, const Selector& selector) {
  HP_OBTAIN(const ServiceList services, queries.services(selector));
  std::vector<Rank> ranks;
  for (const std::string& name : services.names()) {
    Selector range = selector;
    range.service = name;
    range.labels[kUnitLabel] = "";
    Selector week = range;
    week.from_s = std::max<int64_t>(0, range.from_s - kVersionsWithinS);
    const uint64_t used_bytes = queries.limits().memory->used();
    HP_OBTAIN(const std::vector<Series> series, queries.series(week));
    Rank& rank = ranks.emplace_back(name);
    if (series.empty()) continue;
    HP_OBTAIN(const Sums sums, queries.sums(range));
    const int64_t last_s = std::min(range.to_s - 1, series.front().last_s);
    int64_t first_s = last_s;
    for (const Series& each : series) {
      if (each.last_s >= range.from_s) first_s = std::min(first_s, std::max(range.from_s, each.first_s));
    }
    rank.cores =
        analysis::share_of(sums.weights.front(), (last_s - first_s) * kSecond +
                                                     sums.duration_ns / std::max<int64_t>(1, sums.profiles));
    HP_REQUIRE(add_growth(queries, range, series, rank));
    queries.limits().give_back(queries.limits().memory->used() - used_bytes);
  }
  std::ranges::stable_sort(ranks, std::greater(), &Rank::cores);
  return ranks;
}

}  // namespace hotprobe::server

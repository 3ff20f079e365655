#include "server/chart_parts.h"

#include <algorithm>
#include <cmath>

#include "analysis/endpoints.h"
#include "analysis/finding.h"

namespace hotprobe::server {
namespace {

using profile::Event;

constexpr size_t kMostParts = 5;
// Each takes a query. Those that have sent last go first.
constexpr size_t kMostValuesWeighed = 64;
// Profiles so much shorter than a step hardly reach into the next.
constexpr int64_t kProfilesInStep = 10;
constexpr int64_t kLookBackS = 3600;

int64_t mean_duration_s(const Sums& sums) {
  return std::max<int64_t>(1,
                           (sums.duration_ns / std::max<int64_t>(1, sums.profiles) + kSecond / 2) / kSecond);
}

int64_t weight_of(const Sums& sums, Event event) {
  return sums.weights[static_cast<size_t>(event)];
}

// Asks again in finer steps, and from as much earlier as a profile lasts.
Outcome<Chart> spread_chart(Queries& queries, Selector selector, std::optional<int64_t> step_s) {
  HP_OBTAIN(Chart chart, queries.chart(selector, step_s));
  int64_t longest_s = 0;
  for (const Point& point : chart.points) longest_s = std::max(longest_s, mean_duration_s(point.sums));
  // What fills a gap at the start would have begun earlier.
  if (selector.from_s > 1 && (chart.points.empty() || chart.points.front().time_s > chart.from_s)) {
    Selector before = selector;
    before.from_s = std::max<int64_t>(1, selector.from_s - kLookBackS);
    before.to_s = selector.from_s;
    HP_OBTAIN(const Sums earlier, queries.sums(before));
    longest_s = std::max(longest_s, mean_duration_s(earlier));
  }
  if (longest_s * kProfilesInStep <= chart.step_s) return chart;
  selector.from_s = std::max<int64_t>(1, chart.from_s - longest_s);
  selector.to_s = std::min(chart.to_s, kEndOfTimeS - 1);
  HP_OBTAIN(const Chart fine,
            queries.chart(selector, (selector.to_s - selector.from_s) / kMaxChartPoints + 1));
  std::map<int64_t, Sums> steps;
  for (const auto& [time_s, sums] : chart.points) (steps[time_s] = sums).weights = {};
  for (const auto& [start_s, sums] : fine.points) {
    const int64_t duration_s = mean_duration_s(sums), end_s = std::min(start_s + duration_s, chart.to_s);
    for (int64_t at_s = std::max(start_s, chart.from_s); at_s < end_s;) {
      const int64_t step_start_s = at_s / chart.step_s * chart.step_s;
      const int64_t next_s = std::min(end_s, step_start_s + chart.step_s);
      const double share = analysis::share_of(next_s - std::exchange(at_s, next_s), duration_s);
      Sums part;
      std::ranges::transform(sums.weights, part.weights.begin(), [&](int64_t weight) {
        return share < 1 ? std::llround(static_cast<double>(weight) * share) : weight;
      });
      steps[step_start_s] += part;
    }
    HP_REQUIRE(from_store(queries.limits().check_time()));
  }
  chart.points.clear();
  for (const auto& [time_s, sums] : steps) chart.points.push_back({time_s, sums});
  return chart;
}

Outcome<std::vector<Chart::Part>> parts_by_label(Queries& queries, Selector selector, const Chart& chart,
                                                 const ChartOptions& options, Event event) {
  HP_OBTAIN(const std::vector<Series> series, queries.series(selector));
  std::vector<Chart::Part> parts;
  for (const Series& each : series) {
    const std::string value = label_of(each, options.by);
    if (!value.empty() && parts.size() < kMostValuesWeighed &&
        std::ranges::count(parts, value, &Chart::Part::value) == 0)
      parts.push_back({value});
  }
  if (parts.size() < 2) return {};
  for (Chart::Part& part : parts) {
    selector.labels[options.by] = part.value;
    HP_OBTAIN(const Chart own, options.spreads ? spread_chart(queries, selector, chart.step_s)
                                               : queries.chart(selector, chart.step_s));
    if (own.plain_counts != chart.plain_counts) continue;
    for (const auto& [time_s, sums] : own.points) part.weights[time_s] = weight_of(sums, event);
  }
  return parts;
}

// A step in which no profile starts has the shares of the one before.
Outcome<std::vector<Chart::Part>> parts_by_endpoint(Queries& queries, const Selector& selector,
                                                    const Chart& chart, Event event) {
  HP_OBTAIN(const profile::Recording totals, queries.totals_by_step(selector, event, chart.step_s));
  std::vector<std::string> names(totals.label_sets.size());
  std::ranges::transform(totals.label_sets, names.begin(), analysis::endpoint_of);
  std::map<int64_t, std::map<std::string_view, double>> steps;
  for (const profile::Sample& sample : totals.samples)
    steps[sample.time_ns / kSecond][names[sample.labels]] += static_cast<double>(sample.weight);
  std::map<std::string_view, Chart::Part> parts;
  for (const auto& [time_s, sums] : chart.points) {
    auto step = steps.upper_bound(time_s);
    if (step == steps.begin()) continue;
    double all = 0;
    for (const auto& [name, weight] : (--step)->second) all += weight;
    for (const auto& [name, weight] : step->second) {
      if (name.empty() || weight == 0) continue;
      parts.try_emplace(name, std::string(name)).first->second.weights[time_s] =
          std::llround(std::min(weight / all * static_cast<double>(weight_of(sums, event)), 9e18));
    }
  }
  std::vector<Chart::Part> list;
  list.reserve(parts.size());
  for (auto& [name, part] : parts) list.push_back(std::move(part));
  return list;
}

double total_of(const Chart::Part& part) {
  double total = 0;
  for (const auto& [time_s, weight] : part.weights) total += static_cast<double>(weight);
  return total;
}

}  // namespace

Outcome<Chart> make_chart(Queries& queries, const Selector& selector, const ChartOptions& options) {
  HP_OBTAIN(Chart chart, options.spreads ? spread_chart(queries, selector, options.step_s)
                                         : queries.chart(selector, options.step_s));
  if (options.by.empty()) return chart;
  Sums all;
  for (const Point& point : chart.points) all += point.sums;
  const auto first =
      static_cast<size_t>(std::ranges::find_if(all.weights, std::identity()) - all.weights.begin());
  if (first == all.weights.size()) return chart;
  const Event event =
      options.event && weight_of(all, *options.event) > 0 ? *options.event : static_cast<Event>(first);
  HP_OBTAIN(chart.parts, options.by == kByEndpoint
                             ? parts_by_endpoint(queries, selector, chart, event)
                             : parts_by_label(queries, selector, chart, options, event));
  std::erase_if(chart.parts, [](const Chart::Part& part) { return total_of(part) == 0; });
  std::ranges::stable_sort(chart.parts, std::greater(), total_of);
  chart.parts.resize(std::min(chart.parts.size(), kMostParts));
  return chart;
}

}  // namespace hotprobe::server

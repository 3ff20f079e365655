#include "formats/html_answers.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hotprobe::formats {
namespace {

using analysis::RequestStep;
using nlohmann::json;

// A waterfall with more is not read, and a thousand such would be most of the page.
constexpr size_t kStepsShown = 500;

template <typename T>
json known_or_null(const std::optional<T>& value) {
  return value ? json(*value) : json();
}

std::string flag_of(const analysis::NextStep& next, std::string_view name) {
  const auto flag = std::ranges::find(next.flags, name);
  return next.flags.end() - flag >= 2 ? flag[1] : "";
}

json finding_for_page(const analysis::Finding& finding) {
  std::vector<std::string> evidence = finding.evidence;
  if (const std::string where = describe_site(finding.site); !where.empty())
    evidence.insert(evidence.begin(), where);
  return {{"kind", finding.kind},
          {"title", finding.title},
          {"evidence", evidence},
          {"advice", finding.advice},
          {"method", finding.site.method},
          {"endpoint", finding.site.endpoint},
          {"view", flag_of(finding.next, "--view")},
          {"request", flag_of(finding.next, "--trace-id")}};
}

// Samples that follow each other in one method are one step.
std::vector<RequestStep> joined_steps(const analysis::TimedRequest& request) {
  std::vector<RequestStep> steps;
  for (const RequestStep& step : request.steps) {
    RequestStep* last = steps.empty() ? nullptr : &steps.back();
    const bool goes_on = last != nullptr && step.kind != RequestStep::Kind::query &&
                         step.kind == last->kind && step.name == last->name &&
                         step.start_ns <= last->start_ns + last->duration_ns + step.duration_ns;
    if (goes_on) last->duration_ns += step.duration_ns;
    if (!goes_on) steps.push_back(step);
  }
  return steps;
}

json request_for_page(const analysis::TimedRequest& request, int64_t origin_ns) {
  const std::vector<RequestStep> all = joined_steps(request);
  json steps = json::array();
  for (const RequestStep& step : all | std::views::take(kStepsShown)) {
    steps.push_back({{"kind", to_string(step.kind)},
                     {"name", step.name},
                     {"status", step.status},
                     {"start", step.start_ns - request.start_ns},
                     {"duration", step.duration_ns}});
  }
  return {{"name", request.name},
          {"status", request.status},
          {"traceId", request.context.trace_id},
          {"spanId", request.context.span_id},
          {"start", request.start_ns - origin_ns},
          {"duration", request.duration_ns},
          {"cpu", request.time_ns(RequestStep::Kind::cpu)},
          {"queries", request.count(RequestStep::Kind::query)},
          {"queryTime", request.time_ns(RequestStep::Kind::query)},
          {"laterSteps", all.size() - steps.size()},
          {"steps", std::move(steps)}};
}

json awaits_for_page(const analysis::Marks& marks) {
  struct Seen {
    uint64_t latest = 0, most = 0;
  };
  std::map<std::pair<analysis::Site, std::string>, Seen> groups;
  for (const analysis::AwaitSearch& search : marks.searches()) {
    for (auto& [key, seen] : groups) seen.latest = 0;
    for (const analysis::PendingAwaits& group : search.groups) {
      Seen& seen = groups[{group.site, group.call}];
      seen.most = std::max(seen.most, seen.latest += group.count);
    }
  }
  json rows = json::array();
  for (const auto& [key, seen] : groups) {
    const auto& [site, call] = key;
    rows.push_back({{"place", analysis::describe_place(site.method, site.file, site.line)},
                    {"method", site.method},
                    {"endpoint", site.endpoint},
                    {"call", call},
                    {"latest", seen.latest},
                    {"most", seen.most}});
  }
  return rows;
}

}  // namespace

void add_answers(json& out, const HtmlProfile& profile) {
  const analysis::Summary& summary = *profile.summary;
  for (const char* list : {"findings", "endpointFigures", "requests", "queries", "lockWaits"})
    out[list] = json::array();
  for (const analysis::Finding& finding :
       profile.subject->findings ? *profile.subject->findings : summary.findings())
    out["findings"].push_back(finding_for_page(finding));
  for (const analysis::HotEndpoint& row : summary.endpoints().busiest_first()) {
    if (!row.requests && !row.longest_ns) continue;
    out["endpointFigures"].push_back({{"name", row.name},
                                      {"requests", known_or_null(row.requests)},
                                      {"mean", known_or_null(row.durations.mean_ns())},
                                      {"p95", known_or_null(row.durations.quantile_ns(0.95))},
                                      {"longest", known_or_null(row.longest_ns)}});
  }
  out["requestCount"] = summary.requests().count();
  for (const analysis::TimedRequest& request : profile.requests)
    out["requests"].push_back(request_for_page(request, profile.subject->recording->start_ns));
  for (const analysis::HotQuery& query : summary.queries().longest_first()) {
    out["queries"].push_back({{"name", query.name},
                              {"endpoint", query.endpoint},
                              {"method", query.method},
                              {"place", query.place},
                              {"count", known_or_null(query.count)},
                              {"estimatedCount", known_or_null(query.estimated_count)},
                              {"time", query.time_ns},
                              {"longest", known_or_null(query.longest_ns)}});
  }
  for (const analysis::Detail& wait : summary.details().of(profile::Event::wall))
    out["lockWaits"].push_back({{"method", wait.subject}, {"holder", wait.text}, {"time", wait.weight}});
  out["awaits"] = awaits_for_page(summary.marks());
}

}  // namespace hotprobe::formats

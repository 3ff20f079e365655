// A few slow requests among many fast ones of their endpoint.

#include <algorithm>
#include <ranges>

#include "analysis/causes.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/request_spans.h"

namespace hotprobe::analysis {
namespace {

constexpr int64_t kSlowerByNs = 150 * kMillisecond;
constexpr int64_t kTimesSlower = 10;
constexpr int64_t kLoneOutlierNs = 500 * kMillisecond;
constexpr size_t kMaxOutlierFindings = 2;

using MainStep = std::pair<RequestStep::Kind, std::string>;

// The step that has half of its time, if there is one.
std::optional<MainStep> main_step_of(const TimedRequest& request) {
  std::map<MainStep, int64_t> times;
  for (const RequestStep& step : request.steps) {
    if (step.query.empty()) times[{step.kind, step.name}] += step.duration_ns;
  }
  const auto longest = std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; });
  if (longest == times.end() || 2 * longest->second < request.duration_ns) return std::nullopt;
  return longest->first;
}

// When the whole process or machine stalls, every request under way is slow and none ends.
bool was_alone(const Summary& summary, const TimedRequest& request) {
  const int64_t margin_ns = request.duration_ns / 5;
  return summary.requests().ended_between(request.start_ns + margin_ns,
                                          request.start_ns + request.duration_ns - margin_ns) >= 2;
}

// An await leaves no sample, but a search may have come while one of the requests was pending.
std::optional<PendingAwaits> await_of(const Summary& summary, std::span<const TimedRequest* const> requests) {
  std::map<Site, std::pair<int, PendingAwaits>> votes;
  for (const AwaitSearch& search : summary.marks().searches()) {
    const bool is_within = std::ranges::any_of(requests, [&](const TimedRequest* request) {
      return search.time_ns >= request->start_ns && search.time_ns < request->start_ns + request->duration_ns;
    });
    for (const PendingAwaits& group : search.groups) {
      if (!is_within || group.site.endpoint != requests.front()->name || group.site.method.empty()) continue;
      auto& [count, pending] = votes[group.site];
      ++count;
      pending = group;
    }
  }
  if (votes.empty()) return std::nullopt;
  return std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second.first; })
      ->second.second;
}

void explain_outliers(const Summary& summary, std::span<const TimedRequest* const> requests,
                      const std::optional<MainStep>& step, Finding& finding) {
  const std::string endpoint = finding.site.endpoint;
  const Ledger& ledger = summary.ledger();
  if (step && step->first != RequestStep::Kind::query) {
    const bool is_cpu = step->first == RequestStep::Kind::cpu;
    const Ledger::Choice choice{is_cpu ? Expense::cpu : Expense::blocked, endpoint, step->second};
    finding.site = ledger.site_of(choice);
    const std::string call = is_cpu ? "" : ledger.heaviest(choice, &Charge::subject).first;
    finding.evidence.push_back(fmt::format("the slow ones {} in {}{}", is_cpu ? "compute" : "sleep",
                                           step->second, call.empty() ? "" : ", in " + call));
    return;
  }
  if (step) {
    finding.site = ledger.site_of({.cost = Expense::query, .endpoint = endpoint, .subject = step->second});
    finding.evidence.push_back("the slow ones wait for " + valid_utf8(step->second.substr(0, 200)));
    if (!finding.site.method.empty()) return;
  }
  const std::optional<PendingAwaits> pending = await_of(summary, requests);
  if (pending) finding.site = pending->site;
  if (step) return;
  finding.evidence.push_back(
      pending ? fmt::format("the slow ones await {}", pending->call.empty() ? "there" : pending->call)
              : "no thread and no query has most of their time, so they await something else");
}

std::optional<Finding> describe_outliers(const Summary& summary, const HotEndpoint& row, int64_t usual_ns,
                                         std::span<const TimedRequest* const> requests) {
  std::map<std::optional<MainStep>, std::vector<const TimedRequest*>> by_step;
  for (const TimedRequest* request : requests) by_step[main_step_of(*request)].push_back(request);
  const auto& [step, alike] = *std::ranges::max_element(
      by_step, {}, [](const auto& entry) { return std::pair(entry.second.size(), entry.first.has_value()); });
  const auto alone =
      std::ranges::count_if(alike, [&](const TimedRequest* each) { return was_alone(summary, *each); });
  // One stall of a database catches several at once.
  const auto [first, last] = std::ranges::minmax(alike, {}, &TimedRequest::start_ns);
  const bool recurs = last->start_ns > first->start_ns + first->duration_ns;
  const TimedRequest& slowest = *alike.front();
  if (!(recurs && (step || alone >= 2)) && !(alone >= 1 && slowest.duration_ns >= kLoneOutlierNs))
    return std::nullopt;

  const uint64_t all = row.durations.count(), slow = row.durations.count_above(usual_ns + kSlowerByNs);
  const std::string& id =
      slowest.context.trace_id.empty() ? slowest.context.span_id : slowest.context.trace_id;
  Finding finding{
      .kind = kind::kSlowRequests,
      .title = fmt::format("Rare slow requests: 1 in {:.0f} of {} takes up to {}",
                           share_of(all, std::max<uint64_t>(slow, 1)), row.name,
                           format_duration(slowest.duration_ns)),
      .site = {.endpoint = row.name},
      .evidence = {fmt::format("{} of {} were slow, and the median is {}", std::max<uint64_t>(slow, 1),
                               format_count(static_cast<int64_t>(all)), format_duration(usual_ns))},
      .advice = "Find what sets those requests apart, such as their input or a miss in a cache.",
      .next = {"report", {"--view", "requests", "--trace-id", id}}};
  for (const TimedRequest* request : requests) finding.lost_ns += request->duration_ns;
  explain_outliers(summary, alike, step, finding);
  finding.is_gross = slowest.duration_ns >= kLoneOutlierNs && alone >= 1;
  return finding;
}

}  // namespace

void find_slow_requests(const Summary& summary, std::vector<Finding>& found) {
  const std::vector<TimedRequest> slowest = summary.requests().slowest_first(kSlowerByNs);
  std::map<std::string, std::vector<const TimedRequest*>> outliers;
  for (const TimedRequest& request : slowest) {
    const HotEndpoint* row = summary.endpoints().find(request.name);
    // The first requests of an endpoint compile code and fill caches.
    if (row == nullptr || !row->warm_ns || request.start_ns < *row->warm_ns) continue;
    const int64_t usual_ns = row->durations.quantile_ns(0.5).value_or(0);
    if (request.duration_ns / kTimesSlower >= usual_ns && request.duration_ns - kSlowerByNs >= usual_ns)
      outliers[request.name].push_back(&request);
  }
  std::vector<Finding> own;
  for (const auto& [endpoint, requests] : outliers) {
    const HotEndpoint& row = *summary.endpoints().find(endpoint);
    if (auto finding = describe_outliers(summary, row, row.durations.quantile_ns(0.5).value_or(0), requests))
      own.push_back(std::move(*finding));
  }
  std::ranges::stable_sort(own, comes_before);
  std::ranges::move(own | std::views::take(kMaxOutlierFindings), std::back_inserter(found));
}

}  // namespace hotprobe::analysis

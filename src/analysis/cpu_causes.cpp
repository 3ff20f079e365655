// Hot methods and storms of exceptions.

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "analysis/causes.h"
#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::analysis {
namespace {

constexpr size_t kMaxHotMethods = 2;
constexpr double kStormPerSecond = 100;

// None where requests are too short for samples to tell, and were not counted.
std::optional<int64_t> cpu_per_request(const Summary& summary, const std::string& method,
                                       const std::string& endpoint) {
  constexpr double kSamplesOfLongRequest = 1.5;
  const HotEndpoint* row = summary.endpoints().find(endpoint);
  if (row == nullptr) return std::nullopt;
  const Ledger& ledger = summary.ledger();
  const int64_t cpu_ns = ledger.sum({Expense::cpu, endpoint, method}).weight;
  if (summary.endpoints().has_counts() && row->requests > 0)
    return cpu_ns / static_cast<int64_t>(*row->requests);
  const Spent all = ledger.sum({Expense::cpu, endpoint});
  const double part = share_of(cpu_ns, all.weight), period_ns = share_of(all.weight, all.samples);
  if (const double samples = ledger.samples_per_request(endpoint); samples >= kSamplesOfLongRequest)
    return std::llround(part * samples * period_ns);
  const std::optional<int64_t> mean_ns = row->durations.mean_ns();
  return mean_ns ? std::optional(std::llround(part * std::min(static_cast<double>(*mean_ns), period_ns)))
                 : std::nullopt;
}

// A service under load spends its CPU somewhere too. So the less a request costs, the more must be in one
// place.
bool is_hot(const Summary& summary, const Spent& amount, const Site& site, std::optional<int64_t> each_ns) {
  constexpr int kLastingMoments = 12;
  const double share = share_of(amount.weight, summary.ledger().total(Expense::cpu).weight);
  const double cores = share_of(amount.weight, summary.duration_ns());
  // A first request does much once.
  const bool is_lasting = std::popcount(amount.moments) >=
                          std::min<int64_t>(kLastingMoments, summary.duration_ns() / Spent::kMomentNs / 3);
  if (!is_lasting || amount.samples < 30 || cores < 0.05 ||
      amount.weight < (site.endpoint.empty() ? 2 * kSecond : kSecond / 2))
    return false;
  const Ledger& ledger = summary.ledger();
  // Requests that samples cannot time are short. A client of a database or of HTTP costs what it costs.
  const bool may_be_dear = each_ns ? *each_ns >= 2 * kMillisecond
                                   : site.endpoint.empty() || ledger.samples_per_request(site.endpoint) == 0;
  const int64_t in_clients_ns = ledger.sum({.cost = Expense::database_work, .method = site.method}).weight +
                                ledger.sum({.cost = Expense::http_work, .method = site.method}).weight;
  return (share >= 0.25 && each_ns >= 50 * kMillisecond) || (share >= 0.4 && each_ns >= 10 * kMillisecond) ||
         (share >= 0.6 && cores >= 0.2 && may_be_dear && 2 * in_clients_ns < amount.weight);
}

// Where other endpoints use the method too, and one of them has most of its time.
void add_shared_use(const Summary& summary, const Spent& amount, Finding& finding) {
  const Site& site = finding.site;
  auto endpoints = summary.ledger().grouped({.method = site.method}, &Charge::endpoint);
  std::erase_if(endpoints, [](const Ledger::Group& group) { return group.first.empty(); });
  if (endpoints.size() < 2) return;
  const double part = share_of(endpoints[0].second.weight, amount.weight);
  if (part < 0.7) {
    finding.evidence.push_back(fmt::format("{} endpoints use it, and {} most: {:.0f}%", endpoints.size(),
                                           endpoints[0].first, 100 * part));
    return;
  }
  const auto other_ns = cpu_per_request(summary, site.method, endpoints[1].first);
  finding.title = fmt::format("Hot method: {} makes {} dear", site.endpoint, site.method);
  finding.evidence.push_back(
      fmt::format("that endpoint has {:.0f}% of its time, though {} uses it too{}", 100 * part,
                  endpoints[1].first, other_ns ? ", for " + format_duration(*other_ns) + " a request" : ""));
  finding.advice = "Call it less often from that endpoint, or with less data. The others use it cheaply.";
}

Finding describe_hot(const Summary& summary, const Spent& amount, const Site& site,
                     std::optional<int64_t> each_ns) {
  const Ledger& ledger = summary.ledger();
  const double share = share_of(amount.weight, ledger.total(Expense::cpu).weight);
  Finding finding{
      .kind = kind::kHotMethod,
      .title = fmt::format("Hot method: {} takes {:.0f}% of the CPU time", site.method, 100 * share),
      .site = site,
      .evidence = {fmt::format("it used {:.2f} cores, {:.0f}% of all{}",
                               share_of(amount.weight, summary.duration_ns()), 100 * share,
                               each_ns ? ", and " + format_duration(*each_ns) + " a request" : "")},
      .advice = "Do less in it, call it less often, or keep its result.",
      .next = {"report", {"--callers", site.method}},
      .lost_ns = amount.weight};
  const auto [callee, in_callee] = ledger.heaviest({.method = site.method}, &Charge::subject);
  if (2 * in_callee.weight > amount.weight)
    finding.evidence.push_back(
        fmt::format("{:.0f}% of that is in {}", 100 * share_of(in_callee.weight, amount.weight), callee));
  add_shared_use(summary, amount, finding);
  const auto [caller, from_caller] = ledger.heaviest({.method = site.method}, &Charge::partner);
  if (2 * from_caller.weight > amount.weight) finding.evidence.push_back("it is called from " + caller);
  return finding;
}

void find_hot_methods(const Summary& summary, std::vector<Finding>& found) {
  auto methods = summary.ledger().grouped({}, &Charge::method);
  std::erase_if(methods, [](const Ledger::Group& group) { return group.first.empty(); });
  for (const auto& [method, amount] : methods | std::views::take(kMaxHotMethods)) {
    const Site site = summary.ledger().site_of({.method = method});
    const std::optional<int64_t> each_ns = cpu_per_request(summary, method, site.endpoint);
    if (is_hot(summary, amount, site, each_ns)) found.push_back(describe_hot(summary, amount, site, each_ns));
  }
}

void find_exception_storm(const Summary& summary, std::vector<Finding>& found) {
  const Ledger& ledger = summary.ledger();
  const Spent thrown = ledger.total(Expense::thrown), throwing = ledger.total(Expense::throwing);
  // Their events may have been taken for only a part of the time.
  const int64_t span_ns =
      thrown.last_ns > thrown.first_ns ? thrown.last_ns - thrown.first_ns : summary.duration_ns();
  const double per_second = share_of(thrown.weight, span_ns) * kSecond;
  const double cpu_share = share_of(throwing.weight, ledger.total(Expense::cpu).weight);
  const bool is_counted = span_ns >= kSecond && per_second >= kStormPerSecond;
  if (!is_counted &&
      (throwing.samples < 30 || cpu_share < 0.15 || throwing.weight < summary.duration_ns() / 20))
    return;
  Finding finding{.kind = kind::kExceptionStorm,
                  .site = ledger.site_of({is_counted ? Expense::thrown : Expense::throwing}),
                  .advice = "Test for the case first, or mend what fails.",
                  .next = {"record", {"-e", "exception", "--messages"}},
                  .lost_ns = throwing.weight};
  finding.title = is_counted ? fmt::format("Exception storm: {} a second{}",
                                           format_count(std::llround(per_second)), in_method(finding.site))
                             : "Exception storm" + in_method(finding.site);
  if (is_counted) {
    const auto [type, of_type] = ledger.heaviest({Expense::thrown}, &Charge::subject);
    finding.evidence.push_back(fmt::format(
        "{} were thrown in {}{}", format_count(thrown.weight), format_duration(span_ns),
        type.empty()
            ? ""
            : fmt::format(", {:.0f}% of them {}", 100 * share_of(of_type.weight, thrown.weight), type)));
    finding.next = {"report", {"-e", "exception"}};
  }
  if (throwing.weight > 0)
    finding.evidence.push_back(fmt::format("throwing takes {:.0f}% of the CPU time", 100 * cpu_share));
  found.push_back(std::move(finding));
}

}  // namespace

void find_cpu_causes(const Summary& summary, std::vector<Finding>& found) {
  find_hot_methods(summary, found);
  find_exception_storm(summary, found);
}

}  // namespace hotprobe::analysis

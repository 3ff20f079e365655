// Slow queries, slow HTTP calls, and statements that a request repeats.

#include <algorithm>
#include <ranges>
#include <set>

#include "analysis/causes.h"
#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::analysis {
namespace {

constexpr int64_t kSlowQueryNs = 100 * kMillisecond;
constexpr int64_t kSlowHttpNs = 150 * kMillisecond;
constexpr double kRepeatsInRequest = 15;
constexpr size_t kQueriesExamined = 30;
constexpr size_t kMaxQueryFindings = 3;
constexpr size_t kQueryInTitle = 60;
constexpr size_t kQueryInEvidence = 200;

std::string beginning_of(const std::string& text, size_t bytes) {
  return text.size() <= bytes ? text : valid_utf8(text.substr(0, bytes)) + "…";
}

// Where the requests of its endpoint most often await that kind of client.
Site site_of_awaits(const Summary& summary, const HotQuery& query) {
  std::map<Site, uint64_t> waiting;
  for (const AwaitSearch& search : summary.marks().searches()) {
    for (const PendingAwaits& group : search.groups) {
      if (group.site.endpoint == query.endpoint && !group.site.method.empty() &&
          group.role == (query.is_http() ? Role::http : Role::database))
        waiting[group.site] += group.count;
    }
  }
  const auto most = std::ranges::max_element(
      waiting, {}, [](const auto& entry) { return std::pair(entry.second, entry.first.line != 0); });
  return most != waiting.end() ? most->first : Site();
}

// A thread that runs the query tells best, but an awaited one has few such samples, which may lack a line.
Site site_of_query(const Summary& summary, const HotQuery& query) {
  const Ledger& ledger = summary.ledger();
  Site running = ledger.site_of({.cost = Expense::query, .endpoint = query.endpoint, .subject = query.name});
  Site awaited = site_of_awaits(summary, query);
  if (!running.method.empty())
    return running.line == 0 && awaited.method == running.method ? awaited : running;
  if (!awaited.method.empty()) return awaited;
  return ledger.site_of({query.is_http() ? Expense::http_work : Expense::database_work, query.endpoint});
}

// "that is 92% of the time of GET /cart"
void add_share_of_endpoint(const Summary& summary, const HotQuery& query, Finding& finding) {
  const HotEndpoint* row = summary.endpoints().find(query.endpoint);
  if (row == nullptr) return;
  const double share = share_of(query.time_ns, std::max(row->request_ns, row->wall_ns));
  const std::optional<int64_t> mean_ns = row->durations.mean_ns();
  if (share > 0 && share < 1.05)
    finding.evidence.push_back(fmt::format("that is {:.0f}% of the time of {}{}", 100 * std::min(share, 1.0),
                                           query.endpoint,
                                           mean_ns ? ", which takes " + format_duration(*mean_ns) : ""));
}

Finding about_query(const Summary& summary, const HotQuery& query, std::string figures) {
  Finding finding{.site = site_of_query(summary, query),
                  .next = {"report", {"--view", "queries"}},
                  .lost_ns = query.time_ns};
  if (query.name.size() > kQueryInTitle)
    finding.evidence.push_back(beginning_of(query.name, kQueryInEvidence));
  finding.evidence.push_back(std::move(figures));
  add_share_of_endpoint(summary, query, finding);
  return finding;
}

std::optional<Finding> as_repeated(const Summary& summary, const HotQuery& query) {
  constexpr uint64_t kLeastWaits = 8;
  const HotEndpoint* row = summary.endpoints().find(query.endpoint);
  const bool is_estimate = query.estimated_count && query.requests == 0;
  // Any prepared statement that has no name goes by that word.
  if (query.name == "EXECUTE") return std::nullopt;
  if (row == nullptr || (is_estimate && (query.spans < kLeastWaits || !summary.endpoints().has_counts())))
    return std::nullopt;
  const uint64_t requests = is_estimate ? row->requests.value_or(0) : query.requests;
  const double repeats = share_of(is_estimate ? *query.estimated_count : query.spans, requests);
  if (repeats < kRepeatsInRequest || requests < 2) return std::nullopt;
  // A few waits that seem very short can carry an estimate. Their mean must say the same.
  if (is_estimate &&
      share_of(query.time_ns, requests) < kRepeatsInRequest / 2 * share_of(query.waits_ns, query.spans))
    return std::nullopt;
  // A cache is there to be asked often.
  const double share = share_of(query.time_ns, std::max(row->request_ns, row->wall_ns));
  if (share > 0 && share < (query.name.starts_with("Redis ") ? 0.4 : 0.1)) return std::nullopt;
  const std::string times = fmt::format("{}{:.0f} times", is_estimate ? "about " : "", repeats);
  Finding finding = about_query(summary, query,
                                fmt::format("it ran {} in each of {} requests, for {} a request", times,
                                            format_count(static_cast<int64_t>(requests)),
                                            format_duration(query.time_ns / static_cast<int64_t>(requests))));
  finding.kind = kind::kRepeatedQuery;
  finding.title =
      fmt::format("N+1: {} runs one {} {}: {}", query.endpoint, query.is_http() ? "call" : "query", times,
                  beginning_of(query.name, kQueryInTitle));
  finding.advice = query.is_http() ? "Ask for all of them in one call, or keep the answers."
                                   : "Fetch all rows in one query, with a join, an IN list or eager loading.";
  return finding;
}

// Where nothing has counted its calls, a thread's stays in it tell how long they are.
std::optional<int64_t> mean_length_ns(const Summary& summary, const HotQuery& query) {
  // One look that meets a brief wait, such as that for the connection, stands for dozens of calls.
  if (query.long_waits > 0 && 2 * query.long_waits_ns > query.time_ns)
    return query.long_waits_ns / static_cast<int64_t>(query.long_waits);
  const uint64_t calls = query.estimated_count.value_or(query.spans);
  if (calls > 0) return query.time_ns / static_cast<int64_t>(calls);
  const Spent seen =
      summary.ledger().sum({.cost = Expense::query, .endpoint = query.endpoint, .subject = query.name});
  const uint64_t stays = std::max<uint64_t>(1, seen.stays);
  if (share_of(seen.samples, stays) < 2) return std::nullopt;
  return seen.weight / static_cast<int64_t>(stays);
}

bool takes_most_wall_time(const Summary& summary, const HotQuery& query) {
  int64_t wall_ns = 0;
  for (const HotEndpoint& row : summary.endpoints().busiest_first()) wall_ns += row.wall_ns;
  return !query.endpoint.empty() && query.time_ns >= std::max(summary.duration_ns(), wall_ns / 2);
}

std::optional<Finding> as_slow(const Summary& summary, const HotQuery& query) {
  const bool is_call = query.is_http();
  // Outside a request, a long call is as a rule a long poll.
  const bool may_be_poll = query.endpoint.empty() && (is_call || query.name.starts_with("Redis "));
  const std::optional<int64_t> each_ns = mean_length_ns(summary, query);
  const bool is_slow =
      each_ns ? *each_ns >= (is_call ? kSlowHttpNs : kSlowQueryNs) : takes_most_wall_time(summary, query);
  if (may_be_poll || !is_slow || query.time_ns < kSecond) return std::nullopt;
  Finding finding = about_query(
      summary, query,
      fmt::format("its calls took {} in all{}", format_duration(query.time_ns),
                  query.longest_ns ? ", and the longest " + format_duration(*query.longest_ns) : ""));
  finding.kind = is_call ? kind::kSlowHttp : kind::kSlowQuery;
  finding.title =
      fmt::format("Slow {}: {} waits {} for {}", is_call ? "HTTP call" : "query",
                  endpoint_or(finding.site, "the process"), each_ns ? format_duration(*each_ns) : "mostly",
                  beginning_of(query.name, kQueryInTitle));
  finding.advice =
      is_call
          ? "Find out why that service is slow. Give the call a time-out, and keep its answers if you can."
          : "Run it with EXPLAIN ANALYZE: it may lack an index, read too much, or wait for a lock.";
  return finding;
}

}  // namespace

void find_query_causes(const Summary& summary, std::vector<Finding>& found) {
  std::vector<HotQuery> queries = summary.queries().longest_first();
  queries.resize(std::min(queries.size(), kQueriesExamined));
  // The requests that were under way at the start have no endpoint, and add nothing.
  std::ranges::stable_partition(queries, [](const HotQuery& query) { return !query.endpoint.empty(); });
  std::set<std::string> named;
  for (const HotQuery& query : queries) {
    const bool is_lock = summary.ledger().sum({.cost = Expense::file_lock, .subject = query.name}).weight > 0;
    if (is_lock || named.contains(query.name) || named.size() == kMaxQueryFindings) continue;
    std::optional<Finding> finding = as_repeated(summary, query);
    if (!finding) finding = as_slow(summary, query);
    if (!finding) continue;
    named.insert(query.name);
    found.push_back(std::move(*finding));
  }
}

}  // namespace hotprobe::analysis

// Requests that wait for a semaphore, a connection or a file's lock, or in any other call.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "analysis/causes.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/request_spans.h"

namespace hotprobe::analysis {
namespace {

// Those that wait for one kind of thing at one place, as awaits or as blocked threads.
struct Queue {
  Site site;
  uint64_t first = 0;  // its length
  uint64_t last = 0;
  int64_t lost_ns = 0;
  std::string evidence;
};

std::optional<Queue> queue_of_awaits(const Summary& summary, Role role) {
  constexpr uint64_t kLongQueue = 8;
  const std::deque<AwaitSearch>& searches = summary.marks().searches();
  std::map<Site, std::vector<uint64_t>> lengths;
  std::vector<uint64_t> sums(searches.size());
  for (size_t at = 0; at < searches.size(); ++at) {
    for (const PendingAwaits& group : searches[at].groups) {
      if (group.role != role) continue;
      lengths.try_emplace(group.site, searches.size()).first->second[at] += group.count;
      sums[at] += group.count;
    }
  }
  if (lengths.empty()) return std::nullopt;
  const auto& [site, own] = *std::ranges::max_element(lengths, {}, [](const auto& entry) {
    return std::pair(!entry.first.endpoint.empty(), entry.second.back());
  });
  // Any line may want a connection of one pool, while each semaphore has its own.
  const std::vector<uint64_t>& counts = role == Role::connection ? sums : own;
  const auto later = std::span(counts).subspan(counts.size() / 2);
  const int64_t span_ns = searches.back().time_ns - searches.front().time_ns;
  const uint64_t least = later.size() > 1 && span_ns >= kSecond ? 2 : kLongQueue;
  // Workers in the background wait for their work in the same way, but do not become more.
  if (std::ranges::min(later) < least ||
      (site.endpoint.empty() && counts.back() < counts.front() + kLongQueue))
    return std::nullopt;
  return Queue{site, counts.front(), counts.back(),
               static_cast<int64_t>(counts.back()) * std::min(summary.duration_ns(), kSecond),
               counts.size() == 1 ? fmt::format("{} awaits are pending there", counts.back())
                                  : fmt::format("{} awaits were pending there at first, and {} after {}",
                                                counts.front(), counts.back(), format_duration(span_ns))};
}

std::optional<Queue> queue_of_threads(const Summary& summary, Expense cost) {
  constexpr double kLeastThreads = 1.5;
  const Site site = summary.ledger().site_of({cost});
  const Spent waited = summary.ledger().sum({.cost = cost, .method = site.method});
  const double threads = share_of(waited.weight, summary.duration_ns());
  if (threads < kLeastThreads || waited.weight < kSecond) return std::nullopt;
  const auto length = static_cast<uint64_t>(std::llround(threads));
  return Queue{site, length, length, waited.weight,
               fmt::format("threads were blocked there for {} in all", format_duration(waited.weight))};
}

std::optional<Queue> find_queue(const Summary& summary, Role role, Expense cost) {
  std::optional<Queue> queue = queue_of_awaits(summary, role);
  return queue ? queue : queue_of_threads(summary, cost);
}

// Whether requests were counted, and none of that endpoint has come to its end.
bool stands_still(const Summary& summary, const Queue& queue) {
  const HotEndpoint* row = summary.endpoints().find(queue.site.endpoint);
  return summary.facts().usage.requests && summary.duration_ns() >= 2 * kSecond &&
         queue.last >= queue.first && !queue.site.endpoint.empty() &&
         (row == nullptr || !row->durations.mean_ns());
}

Finding about_queue(const Summary& summary, const Queue& queue) {
  Finding finding{
      .site = queue.site, .evidence = {queue.evidence}, .next = {"dump"}, .lost_ns = queue.lost_ns};
  const HotEndpoint* row = summary.endpoints().find(queue.site.endpoint);
  if (stands_still(summary, queue)) {
    finding.evidence.push_back(fmt::format("no request of {} finished in {}", queue.site.endpoint,
                                           format_duration(summary.duration_ns())));
  } else if (row != nullptr && row->durations.mean_ns()) {
    finding.evidence.push_back(
        fmt::format("{} takes {}", row->name, format_duration(*row->durations.mean_ns())));
  }
  return finding;
}

void find_semaphore(const Summary& summary, std::vector<Finding>& found) {
  const std::optional<Queue> queue = find_queue(summary, Role::semaphore, Expense::semaphore_wait);
  if (!queue) return;
  const bool is_stuck = stands_still(summary, *queue);
  Finding& finding = found.emplace_back(about_queue(summary, *queue));
  finding.kind = kind::kSemaphore;
  finding.title =
      fmt::format("{}: {} wait{}", is_stuck ? "A semaphore is never released" : "Queue at a semaphore",
                  queue->last, in_method(queue->site));
  finding.advice =
      is_stuck ? "Call Release in a finally block, so that no early return or exception skips it. Only a "
                 "restart frees those who wait."
               : "Shorten the work that it guards, or raise its count. Check that every path calls Release.";
}

void find_connection_pool(const Summary& summary, std::vector<Finding>& found) {
  const std::optional<Queue> queue = find_queue(summary, Role::connection, Expense::connection_wait);
  if (!queue) return;
  Finding& finding = found.emplace_back(about_queue(summary, *queue));
  finding.kind = kind::kConnectionPool;
  finding.title = fmt::format("Connection pool exhausted: {} wait for a connection{}", queue->last,
                              in_method(queue->site));
  finding.advice =
      "Dispose each connection as soon as its query is done, and hold none across slow work. Then raise the "
      "pool's size.";
  std::vector<HotQuery> queries = summary.queries().longest_first();
  std::erase_if(queries, [&](const HotQuery& query) { return query.endpoint != queue->site.endpoint; });
  const double busy = queries.empty() ? 0 : share_of(queries.front().time_ns, summary.duration_ns());
  if (busy >= 0.5)
    finding.evidence.push_back(fmt::format("{:.1f} connections are busy with {}", busy,
                                           valid_utf8(queries.front().name.substr(0, 100))));
}

// A holder is given leaf first, with its request last.
void find_file_lock(const Summary& summary, std::vector<Finding>& found) {
  const Ledger& ledger = summary.ledger();
  const auto [lock, waited] = ledger.heaviest({Expense::file_lock}, &Charge::subject);
  const double workers = share_of(waited.weight, summary.duration_ns());
  if (waited.weight < kSecond || workers < 0.2) return;
  const bool is_session = lock == profile::kSessionLockQuery;
  const Ledger::Choice choice{.cost = Expense::file_lock, .subject = lock};
  const Site site = ledger.site_of(choice);
  found.push_back(
      {.kind = is_session ? kind::kSessionLock : kind::kFileLock,
       .title = fmt::format("{} lock: {} waits for another request", is_session ? "Session" : "File",
                            endpoint_or(site, "a worker")),
       .site = site,
       .evidence = {fmt::format("{:.1f} workers waited at a time, for {} in all", workers,
                                format_duration(waited.weight)),
                    "the holder was most often in " + ledger.heaviest(choice, &Charge::partner).first},
       .advice = "Move the holder's slow work out of the lock.",
       .next = {"report", {"--view", "locks"}},
       .lost_ns = waited.weight});
}

void find_slow_call(const Summary& summary, std::vector<Finding>& found) {
  constexpr size_t kMethodsExamined = 3;
  constexpr int64_t kSlowCallNs = 200 * kMillisecond;
  const Ledger& ledger = summary.ledger();
  const std::vector<Ledger::Group> methods = ledger.grouped({Expense::blocked}, &Charge::method);
  for (const auto& [method, waited] : methods | std::views::take(kMethodsExamined)) {
    const uint64_t stays = std::max<uint64_t>(1, waited.stays);
    const int64_t each_ns = waited.weight / static_cast<int64_t>(stays);
    if (method.empty() || each_ns < kSlowCallNs || share_of(waited.samples, stays) < 2 ||
        waited.weight < std::max(2 * kSecond, summary.duration_ns() / 5))
      continue;
    const Ledger::Choice choice{.cost = Expense::blocked, .method = method};
    const Site site = ledger.site_of(choice);
    const std::string call = ledger.heaviest(choice, &Charge::subject).first;
    found.push_back({.kind = kind::kSlowCall,
                     .title = fmt::format("Slow call: {} waits {} in {}", endpoint_or(site, "a request"),
                                          format_duration(each_ns), call.empty() ? method : call),
                     .site = site,
                     .evidence = {fmt::format("{:.1f} threads were asleep there at a time, for {} in all",
                                              share_of(waited.weight, summary.duration_ns()),
                                              format_duration(waited.weight))},
                     .advice = "Find out why that call waits, and give it a time-out.",
                     .next = {"report", {"--view", "stacks"}},
                     .lost_ns = waited.weight});
  }
}

// An await of a client that reports nothing, such as that of a cache or a queue.
void find_slow_await(const Summary& summary, std::vector<Finding>& found) {
  constexpr int64_t kSlowEndpointNs = 500 * kMillisecond;
  const std::deque<AwaitSearch>& searches = summary.marks().searches();
  std::map<Site, PendingAwaits> sums;
  for (const AwaitSearch& search : searches) {
    for (const PendingAwaits& group : search.groups) {
      if (group.role != Role::none || group.site.method.empty()) continue;
      sums.try_emplace(group.site, PendingAwaits{.call = group.call}).first->second.count += group.count;
    }
  }
  for (const auto& [site, pending] : sums) {
    const HotEndpoint* row = summary.endpoints().find(site.endpoint);
    if (row == nullptr || row->durations.count() < 3 || row->durations.quantile_ns(0.5) < kSlowEndpointNs)
      continue;
    const double waiting = share_of(pending.count, searches.size());
    if (waiting < share_of(row->request_ns, summary.duration_ns()) / 2) continue;
    found.push_back({.kind = kind::kSlowCall,
                     .title = fmt::format("Slow call: {} takes {}, and awaits {}", site.endpoint,
                                          format_duration(row->durations.quantile_ns(0.5).value_or(0)),
                                          pending.call.empty() ? site.method : pending.call),
                     .site = site,
                     .evidence = {fmt::format("{:.1f} awaits were pending there at a time", waiting)},
                     .advice = "Find out why that call waits, and give it a time-out.",
                     .next = {"dump"},
                     .lost_ns = row->request_ns});
  }
}

}  // namespace

void find_wait_causes(const Summary& summary, std::vector<Finding>& found) {
  find_semaphore(summary, found);
  find_connection_pool(summary, found);
  find_file_lock(summary, found);
  find_slow_call(summary, found);
  find_slow_await(summary, found);
}

}  // namespace hotprobe::analysis

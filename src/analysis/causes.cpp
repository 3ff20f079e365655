#include "analysis/causes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace hotprobe::analysis {

using namespace kind;

namespace {

constexpr int kLastRank = 9;
constexpr int64_t kWaitsOfSevereShortage = 9;  // for each part of the time that it runs
// What stops work comes first, then what wears the whole process down, then what slows some requests.
constexpr auto kRanks = std::to_array<std::pair<std::string_view, int>>({
    {kOomKill, 0},          {kCrash, 0},
    {kOutOfMemory, 0},      {kDeadlock, 0},
    {kStarvation, 1},       {kContention, 1},
    {kSemaphore, 2},        {kConnectionPool, 2},
    {kSessionLock, 2},      {kFileLock, 2},
    {kGrowingHeap, 3},      {kNativeLeak, 3},
    {kNearMemoryLimit, 4},  {kExceptionStorm, 4},
    {kLargeAllocations, 4}, {kGcTime, 5},
    {kSpinning, 5},         {kThrottling, 6},
    {kCpuShortage, 7},      {kSlowRequests, 7},
    {kRepeatedQuery, 7},    {kSlowQuery, 7},
    {kSlowHttp, 7},         {kHotMethod, 7},
    {kSaturatedPool, 8},    {kSlowCall, kLastRank},
});

bool is_any(const Finding& finding, std::initializer_list<std::string_view> kinds) {
  return std::ranges::count(kinds, finding.kind) > 0;
}

// Whether `symptom` says nothing that `cause` does not say better.
bool explains(const Finding& cause, const Finding& symptom) {
  const bool in_same_method = !cause.site.method.empty() && cause.site.method == symptom.site.method;
  const bool in_same_endpoint = !cause.site.endpoint.empty() && cause.site.endpoint == symptom.site.endpoint;
  if (symptom.kind == kNearMemoryLimit)
    return is_any(cause, {kOutOfMemory, kOomKill, kGrowingHeap, kNativeLeak});
  if (symptom.kind == kGrowingHeap) return cause.kind == kOutOfMemory;
  if (symptom.kind == kGcTime) return cause.kind == kLargeAllocations;
  if (symptom.kind == kContention) return cause.kind == kDeadlock && (in_same_method || in_same_endpoint);
  // A loop that ends with each request is no spin, and one outside any request is no mere hot spot.
  if (symptom.kind == kSpinning)
    return cause.kind == kHotMethod && in_same_method && !cause.site.endpoint.empty();
  if (symptom.kind == kHotMethod) {
    return in_same_method &&
           (cause.kind == kSpinning
                ? symptom.site.endpoint.empty()
                : is_any(cause, {kExceptionStorm, kLargeAllocations, kSlowRequests, kRepeatedQuery,
                                 kSlowQuery, kOutOfMemory, kNearMemoryLimit, kGrowingHeap}));
  }
  if (symptom.kind == kSlowRequests)
    return cause.rank <= 1 || (cause.rank == 2 && in_same_endpoint) ||
           is_any(cause, {kThrottling, kGcTime, kLargeAllocations}) ||
           (cause.kind == kCpuShortage && !symptom.is_gross);
  if (symptom.kind == kSlowCall) return cause.kind != kSlowCall && (in_same_method || in_same_endpoint);
  return false;
}

void place(const Summary& summary, Finding& finding, Expense cost) {
  if (!finding.site.method.empty())
    finding.site = summary.ledger().site_of({.cost = cost, .method = finding.site.method});
}

// The diagnoses of threads know methods, but neither lines nor endpoints.
void complete(const Summary& summary, Finding& finding) {
  const Ledger& ledger = summary.ledger();
  if (finding.kind == kStarvation) place(summary, finding, Expense::task_wait);
  if (finding.kind == kContention) place(summary, finding, Expense::lock_wait);
  if (finding.kind == kSpinning) place(summary, finding, Expense::cpu);
  if (finding.kind == kOutOfMemory) {
    const std::string endpoint = finding.site.endpoint;
    place(summary, finding, Expense::allocated);
    finding.site.endpoint = endpoint;
  }
  if (finding.kind == kSaturatedPool) {
    Expense most = Expense::cpu;
    for (const Expense cost : {Expense::query, Expense::file_lock, Expense::blocked}) {
      if (ledger.total(cost).weight > ledger.total(most).weight) most = cost;
    }
    if (const Site site = ledger.site_of({most}); !site.method.empty()) finding.site = site;
  }
  const bool is_about_cpu = finding.kind == kThrottling;
  const Expense cost = is_about_cpu ? Expense::cpu : Expense::allocated;
  if (!is_about_cpu && finding.kind != kGcTime) return;
  const Site site = ledger.site_of({cost});
  const double share =
      share_of(ledger.sum({.cost = cost, .method = site.method}).weight, ledger.total(cost).weight);
  if (site.method.empty() || share < 0.2) return;
  finding.evidence.push_back(fmt::format("{:.0f}% of {} is in {}", 100 * share,
                                         is_about_cpu ? "its CPU time" : "what it allocates",
                                         describe_place(site.method, site.file, site.line)));
  if (!is_about_cpu) finding.site = site;
}

// Requests that queue up hold memory, which is worth a word only near a limit.
void drop_growth_of_queues(std::vector<Finding>& found) {
  const bool queues = std::ranges::any_of(
      found, [](const Finding& each) { return each.rank == 1 || each.kind == kThrottling; });
  if (queues && std::ranges::count(found, kNearMemoryLimit, &Finding::kind) == 0)
    std::erase_if(found, [](const Finding& each) { return each.kind == kGrowingHeap && !each.is_gross; });
}

// A host that is somewhat short of CPU does not hide a fault that it cannot have caused.
void put_shortage_behind(std::vector<Finding>& found) {
  const auto shortage = std::ranges::find(found, kCpuShortage, &Finding::kind);
  if (shortage != found.end() && std::ranges::any_of(found, [&](const Finding& other) {
        return other.rank == shortage->rank && is_any(other, {kRepeatedQuery, kHotMethod, kSlowRequests});
      }))
    ++shortage->rank;
}

// Each pair of threads that is caught in one mistake has a cycle of its own.
void merge_deadlocks(std::vector<Finding>& found) {
  const auto repeats = std::ranges::unique(found, [](const Finding& one, const Finding& next) {
    return one.kind == kDeadlock && next.kind == kDeadlock && !one.site.method.empty() &&
           one.site == next.site;
  });
  found.erase(repeats.begin(), repeats.end());
}

// What fills the pool comes first, and has to say what it leads to.
void link_to_saturation(std::vector<Finding>& found) {
  const auto pool = std::ranges::find(found, kSaturatedPool, &Finding::kind);
  if (pool == found.end()) return;
  for (Finding& finding : std::span(found.begin(), pool)) {
    if (finding.site.method.empty() || finding.site.method != pool->site.method) continue;
    finding.title += ", which saturates the pool";
    finding.evidence.push_back(pool->evidence.front());
  }
}

}  // namespace

std::vector<std::string_view> finding_kinds() {
  std::vector<std::string_view> kinds(kRanks.size());
  std::ranges::transform(kRanks, kinds.begin(), [](const auto& entry) { return entry.first; });
  return kinds;
}

bool holds_for_replicas(const Finding& finding) {
  return is_any(finding, {kOomKill, kCrash, kOutOfMemory, kDeadlock, kThrottling, kSlowRequests,
                          kRepeatedQuery, kSlowQuery, kSlowHttp, kHotMethod});
}

bool comes_before(const Finding& one, const Finding& other) {
  return std::pair(one.rank, -one.lost_ns) < std::pair(other.rank, -other.lost_ns);
}

void rank_findings(const Summary& summary, std::vector<Finding>& found) {
  const bool has_hot_method = std::ranges::count(found, kHotMethod, &Finding::kind) > 0;
  for (Finding& finding : found) {
    complete(summary, finding);
    const auto* entry = std::ranges::find(kRanks, finding.kind, &std::pair<std::string_view, int>::first);
    finding.rank = entry != kRanks.end() ? entry->second : kLastRank;
    // Where a process hardly gets to run, queues and long pauses follow from that.
    const int64_t used_ns =
        std::max(summary.facts().usage.process_cpu_ns, summary.ledger().total(Expense::cpu).weight);
    if (is_any(finding, {kCpuShortage, kThrottling}) &&
        finding.lost_ns / kWaitsOfSevereShortage >= std::max<int64_t>(used_ns, 1))
      finding.rank = 1;
    // A method that uses up a whole core would use up a larger quota too.
    if (finding.kind == kThrottling && has_hot_method && summary.facts().usage.cpu_limit >= 1)
      finding.rank = kLastRank;
  }
  drop_growth_of_queues(found);
  const std::vector<Finding> all = found;
  std::erase_if(found, [&](const Finding& symptom) {
    return std::ranges::any_of(all, [&](const Finding& cause) { return explains(cause, symptom); });
  });
  put_shortage_behind(found);
  std::ranges::stable_sort(found, comes_before);
  merge_deadlocks(found);
  link_to_saturation(found);
}

}  // namespace hotprobe::analysis

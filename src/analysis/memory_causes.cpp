// Memory that grows or nears its limit, and large allocations.

#include <algorithm>
#include <cmath>

#include "analysis/causes.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/runtime_spans.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr uint64_t kLeastRiseBytes = 6 << 20;
// A process that warms up takes some native memory for its compiler and its threads.
constexpr uint64_t kLeastNamelessRiseBytes = 32 << 20;

bool is_growth(const Rise& rise) {
  return rise.is_steady && rise.bytes() >= std::max(kLeastRiseBytes, rise.from.bytes / 200);
}

double bytes_per_second(const Spent& amount, const Spent& all) {
  return share_of(amount.weight, std::max(kSecond, all.last_ns - all.first_ns)) * kSecond;
}

std::string per_second(double bytes) {
  return format_bytes(static_cast<uint64_t>(std::min(bytes, 1e18))) + " a second";
}

// "4.2 MiB are left of its limit of 512 MiB: 1 s at this rate"
void add_time_left(const Summary& summary, const Rise& rise, bool is_heap, Finding& finding) {
  std::optional<uint64_t> used, limit;
  if (const auto& memory = summary.memory().latest())
    std::tie(used, limit) = std::tie(memory->container_bytes, memory->limit_bytes);
  if (const auto& own = summary.workers().memory(); is_heap && !own.empty() && own.back().limit_bytes)
    std::tie(used, limit) = std::tie(own.back().bytes, own.back().limit_bytes);
  if (!used || !limit || rise.bytes_per_second() < 1) return;
  const uint64_t left = *limit - std::min(*limit, *used);
  const double seconds = std::min(static_cast<double>(left) / rise.bytes_per_second(), 1e7);
  finding.evidence.push_back(fmt::format("{} are left of its limit of {}: {} at this rate",
                                         format_bytes(left), format_bytes(*limit),
                                         format_duration(std::llround(seconds * kSecond))));
}

// What is kept has been allocated, so its method allocates at least as fast. Of those, garbage makes the rest
// faster.
std::string likely_keeper(const Ledger& ledger, const Rise& rise) {
  std::string likely;
  for (const auto& [method, amount] : ledger.grouped({Expense::allocated}, &Charge::method)) {
    const double least_share = likely.empty() ? 0.35 : 0.6;  // both rates are rough
    if (bytes_per_second(amount, ledger.total(Expense::allocated)) < least_share * rise.bytes_per_second())
      break;
    if (!method.empty()) likely = method;
  }
  return likely;
}

void find_growing_heap(const Summary& summary, std::vector<Finding>& found) {
  const MemoryCourse& memory = summary.memory();
  Rise rise = memory.live_heap().rise();
  // With one or two collections, what outlives them tells.
  const bool is_by_pages = memory.live_heap().levels().size() < 3;
  if (is_by_pages) rise = memory.part(kGcHeap).rise();
  // Large objects that are garbage stay until a full collection, and pools keep a few for each thread.
  const bool is_kept_large =
      rise.bytes() >= kLeastNamelessRiseBytes && memory.fully_collected().gain() >= rise.bytes() / 2;
  const bool has_survived = memory.promoted_bytes() >= rise.bytes() / 2 ||
                            (!is_by_pages && (summary.gc().total().collections == 0 || is_kept_large));
  if (!is_growth(rise) || !has_survived) return;
  Finding finding{
      .kind = kind::kGrowingHeap,
      .title = "Growing heap: it keeps " + per_second(rise.bytes_per_second()),
      .evidence = {fmt::format("it rose from {} to {} in {}, and no collection freed that",
                               format_bytes(rise.from.bytes), format_bytes(rise.to.bytes),
                               format_duration(rise.to.time_ns - rise.from.time_ns))},
      .advice =
          "Find the cache, list or event that keeps the objects, and bound it. heap shows that, and "
          "pauses the process.",
      .next = {"heap"},
      .is_gross = rise.bytes() >= kLeastNamelessRiseBytes};
  const Ledger& ledger = summary.ledger();
  if (const std::string method = likely_keeper(ledger, rise); !method.empty()) {
    const Ledger::Choice choice{.cost = Expense::allocated, .method = method};
    const std::string type = ledger.heaviest(choice, &Charge::subject).first;
    finding.site = ledger.site_of(choice);
    finding.evidence.push_back(
        fmt::format("the likeliest source is {}, which allocates {}{}", method,
                    per_second(bytes_per_second(ledger.sum(choice), ledger.total(Expense::allocated))),
                    type.empty() ? "" : ", mostly " + type));
  }
  add_time_left(summary, rise, true, finding);
  found.push_back(std::move(finding));
}

void find_native_leak(const Summary& summary, std::vector<Finding>& found) {
  const Rise rise = summary.memory().part(kNativeHeap).rise();
  if (!is_growth(rise)) return;
  const Ledger& ledger = summary.ledger();
  const auto [method, touched] = ledger.heaviest({Expense::new_native_pages}, &Charge::method);
  const Spent all = ledger.total(Expense::new_native_pages);
  const bool is_named = touched.samples >= 5 && bytes_per_second(touched, all) >= rise.bytes_per_second() / 2;
  if (!is_named && rise.bytes() < kLeastNamelessRiseBytes) return;
  Finding finding{
      .kind = kind::kNativeLeak,
      .title = "Native leak: memory outside the GC heap grows by " + per_second(rise.bytes_per_second()),
      .evidence = {fmt::format("the native heap rose from {} to {} in {}", format_bytes(rise.from.bytes),
                               format_bytes(rise.to.bytes),
                               format_duration(rise.to.time_ns - rise.from.time_ns))},
      .advice = "Free or dispose what is allocated outside the runtime, such as buffers, images and handles.",
      .next = {"record", {"-e", "memory"}}};
  if (is_named) {
    finding.site = ledger.site_of({.cost = Expense::new_native_pages, .method = method});
    finding.evidence.push_back(fmt::format("{:.0f}% of the new pages were first touched in {}",
                                           100 * share_of(touched.weight, all.weight), method));
    finding.next = {"report", {"--view", "memory"}};
  }
  add_time_left(summary, rise, false, finding);
  found.push_back(std::move(finding));
}

void find_worker_near_limit(const Summary& summary, std::vector<Finding>& found) {
  const std::vector<MemoryPoint>& points = summary.workers().memory();
  const Site site = summary.ledger().site_of({Expense::allocated});
  // A peak with no growth under it is from before the capture.
  const auto used = [&](const MemoryPoint& point) {
    return site.method.empty() ? point.bytes : point.peak_bytes;
  };
  const auto share = [&](const MemoryPoint& point) {
    return share_of(used(point), point.limit_bytes.value_or(0));
  };
  const auto most = std::ranges::max_element(points, {}, share);
  if (most == points.end() || share(*most) < 0.75) return;
  const std::string_view limit = summary.words().worker_memory_limit;
  Finding finding{
      .kind = kind::kNearMemoryLimit,
      .title = fmt::format("Near {}: {} takes {:.0f}% of it", limit, endpoint_or(site, "a worker"),
                           100 * share(*most)),
      .site = site,
      .evidence = {fmt::format("it reached {} of {}", format_bytes(used(*most)),
                               format_bytes(most->limit_bytes.value_or(0)))},
      .advice = fmt::format(
          "Work in batches, or free what is done with. Raise {} only if it needs all that at once.", limit),
      .next = {"heap"}};
  if (!site.method.empty())
    finding.evidence.push_back(fmt::format(
        "{:.0f}% of the growth came while {} ran",
        100 * share_of(summary.ledger().sum({.cost = Expense::allocated, .method = site.method}).weight,
                       summary.ledger().total(Expense::allocated).weight),
        site.method));
  found.push_back(std::move(finding));
}

void find_container_near_limit(const Summary& summary, std::vector<Finding>& found) {
  const MemoryCourse& memory = summary.memory();
  const uint64_t limit = memory.latest() ? memory.latest()->limit_bytes.value_or(0) : 0;
  const double share = share_of(memory.most_in_container_bytes(), limit);
  if (share < 0.9) return;
  found.push_back(
      {.kind = kind::kNearMemoryLimit,
       .title = fmt::format("Near the memory limit: its container uses {:.0f}% of it", 100 * share),
       .evidence = {fmt::format("it reached {} of {}, without the file cache",
                                format_bytes(memory.most_in_container_bytes()), format_bytes(limit))},
       .advice = "Raise the limit, or cut the largest part of its memory.",
       .next = {"report", {"--view", "memory"}}});
}

void find_large_allocations(const Summary& summary, std::vector<Finding>& found) {
  const auto reason = summary.gc().by_reason().find(kLargeAllocationReason);
  if (reason == summary.gc().by_reason().end()) return;
  const GcTally& full = reason->second;
  const double rate = share_of(full.collections, summary.duration_ns()) * kSecond;
  const double paused = share_of(summary.gc().total().pause_ns, summary.duration_ns());
  if (full.collections < 5 || (rate < 1 && paused < 0.02)) return;
  const Ledger& ledger = summary.ledger();
  Finding finding{
      .kind = kind::kLargeAllocations,
      .title = fmt::format("Large allocations cause {:.1f} full collections a second", rate),
      .site = ledger.site_of({Expense::large_allocated}),
      .evidence = {fmt::format("{} came in {}; all collections paused the process {:.1f}% of the time",
                               format_count(static_cast<int64_t>(full.collections)),
                               format_duration(summary.duration_ns()), 100 * std::min(paused, 1.0))},
      .advice = "Use large buffers again, or stream the data.",
      .next = {"report", {"--view", "gc"}},
      .lost_ns = summary.gc().total().pause_ns};
  if (!finding.site.method.empty()) {
    const Ledger::Choice choice{.cost = Expense::large_allocated, .method = finding.site.method};
    finding.evidence.push_back(
        fmt::format("{} allocates {} of {}", finding.site.method,
                    per_second(bytes_per_second(ledger.sum(choice), ledger.total(Expense::allocated))),
                    ledger.heaviest(choice, &Charge::subject).first));
  }
  found.push_back(std::move(finding));
}

}  // namespace

void find_memory_causes(const Summary& summary, std::vector<Finding>& found) {
  find_growing_heap(summary, found);
  find_native_leak(summary, found);
  find_worker_near_limit(summary, found);
  find_container_near_limit(summary, found);
  find_large_allocations(summary, found);
}

}  // namespace hotprobe::analysis

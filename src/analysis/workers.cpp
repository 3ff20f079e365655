#include "analysis/workers.h"

#include <algorithm>

#include "analysis/endpoints.h"
#include "analysis/gc_totals.h"
#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr size_t kMaxMemoryPoints = 2000;
constexpr size_t kMaxSaturatedPlaces = 1000;
constexpr size_t kMaxDeaths = 3;
constexpr double kLargestMemory = 1e18;

Finding finding_of_death(const Labels& attributes) {
  const std::string endpoint = endpoint_of(attributes);
  Finding finding{
      .kind = kind::kOutOfMemory,
      .title = fmt::format("{} died of its memory limit", endpoint.empty() ? "A worker" : endpoint),
      .site = {.method = std::string(attribute_text(attributes, kErrorMethod)), .endpoint = endpoint},
      .evidence = {std::string(attribute_text(attributes, kErrorText))},
      .advice =
          "Work in batches, or free what is done with. Raise the limit only if it needs all that at once.",
      .next = {"report", {"--view", "memory"}}};
  for (const std::string_view line : split(attribute_text(attributes, kErrorEvidence), '\n')) {
    if (!line.empty()) finding.evidence.emplace_back(line);
  }
  return finding;
}

}  // namespace

Finding finding_of(const Saturation& pool) {
  Finding finding{
      .kind = kind::kSaturatedPool,
      .title = fmt::format("{} is saturated: {} of {} workers {}",
                           pool.pool.empty() ? "The pool" : "Pool " + pool.pool, pool.in_one_place,
                           pool.workers, pool.place),
      .site = {pool.function},
      .evidence = {fmt::format("{} of {} workers are busy{}.", pool.busy, pool.workers,
                               pool.limit.empty() ? "" : ", and " + pool.limit)},
      .advice = pool.waiting ? "New requests queue until a worker is free. Find out why that call waits, and "
                               "give it a timeout; more workers help only if the other side can take more."
                             : "New requests queue until a worker is free. hotprobe record shows what uses "
                               "the CPU; more workers help only while cores are idle.",
      .next = {"dump"}};
  if (pool.queued) finding.evidence.push_back(fmt::format("Its listen queue holds {}.", *pool.queued));
  return finding;
}

void WorkerFacts::add_memory(const Counter& counter) {
  if (!(counter.value >= 0 && counter.value < kLargestMemory)) return;
  const auto bytes = static_cast<uint64_t>(counter.value);
  if (counter.name == kPeakMemoryCounter && !memory_.empty()) memory_.back().peak_bytes = bytes;
  if (counter.name == kMemoryLimitCounter && !memory_.empty()) memory_.back().limit_bytes = bytes;
  if (counter.name != kMemoryCounter) return;
  if (memory_.size() == kMaxMemoryPoints) {
    for (size_t at = 0; at < kMaxMemoryPoints / 2; ++at) {
      const MemoryPoint first = memory_[2 * at], second = memory_[2 * at + 1];
      memory_[at] = first.bytes > second.bytes ? first : second;
      memory_[at].peak_bytes = std::max(first.peak_bytes, second.peak_bytes);
    }
    memory_.resize(kMaxMemoryPoints / 2);
  }
  memory_.push_back({counter.time_ns, bytes});
}

void WorkerFacts::add(const Recording& chunk) {
  for (const Counter& counter : chunk.counters) add_memory(counter);
  for (const Span& span : chunk.spans) {
    const Labels& attributes = chunk.label_sets[span.attributes];
    if (span.name == kOutOfMemorySpan && deaths_.size() < kMaxDeaths)
      deaths_.push_back(finding_of_death(attributes));
    if (span.name != kSaturationSpan) continue;
    Saturation pool = saturation_from(attributes);
    const std::pair key(pool.pool, pool.place);
    if (saturations_.size() >= kMaxSaturatedPlaces && !saturations_.contains(key)) continue;
    Spell& spell = saturations_[key];
    spell.duration_ns += span.end_ns - span.start_ns;
    pool.queued = std::max(pool.queued, spell.worst.queued);
    if (pool.in_one_place >= spell.worst.in_one_place) spell.worst = pool;
    spell.worst.queued = pool.queued;
  }
}

std::vector<Finding> WorkerFacts::findings(int64_t duration_ns) const {
  struct Pool {
    const Spell* usual = nullptr;
    int64_t duration_ns = 0;
  };
  std::map<std::string, Pool> pools;
  for (const auto& [key, spell] : saturations_) {
    Pool& pool = pools[key.first];
    pool.duration_ns += spell.duration_ns;
    if (pool.usual == nullptr || spell.duration_ns > pool.usual->duration_ns) pool.usual = &spell;
  }
  std::vector<Finding> found = deaths_;
  for (const auto& [name, pool] : pools) {
    // As for the other faults: a fifth of the capture, or 5 s.
    if (pool.duration_ns < std::min(duration_ns / 5, 5 * kSecond)) continue;
    found.push_back(finding_of(pool.usual->worst));
    found.back().evidence.push_back(fmt::format("It was so for {} of {}.",
                                                format_duration(std::min(pool.duration_ns, duration_ns)),
                                                format_duration(duration_ns)));
  }
  return found;
}

}  // namespace hotprobe::analysis

#include "analysis/memory_course.h"

#include <algorithm>
#include <span>

#include "analysis/finding.h"
#include "analysis/gc_totals.h"
#include "base/clock.h"
#include "profile/runtime_spans.h"
#include "profile/workers.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr size_t kMaxLevels = 600;
constexpr uint64_t kMostBytes = uint64_t{1} << 56;

Level lower_of(Level one, Level other) {
  return other.bytes < one.bytes ? other : one;
}

}  // namespace

double Rise::bytes_per_second() const {
  return share_of(bytes(), to.time_ns - from.time_ns) * kSecond;
}

void Series::add(Level level) {
  if (!levels_.empty() && in_last_ < width_) {
    ++in_last_;
    levels_.back() = lower_of(levels_.back(), level);
    return;
  }
  if (levels_.size() == kMaxLevels) {
    for (size_t at = 0; at < kMaxLevels / 2; ++at) levels_[at] = lower_of(levels_[2 * at], levels_[2 * at + 1]);
    levels_.resize(kMaxLevels / 2);
    width_ *= 2;
  }
  levels_.push_back(level);
  in_last_ = 1;
}

Rise Series::rise() const {
  constexpr uint64_t kStepsOfRise = 5;  // a step must have at least one of them
  if (levels_.size() < 3) return {};
  const auto floor_of = [&](size_t third) {
    const size_t from = levels_.size() * third / 3, to = levels_.size() * (third + 1) / 3;
    return std::ranges::min(std::span(levels_).subspan(from, to - from), {}, &Level::bytes);
  };
  Rise rise{floor_of(0), floor_of(2)};
  const uint64_t middle = floor_of(1).bytes, step = rise.bytes() / kStepsOfRise;
  rise.is_steady = step > 0 && middle >= rise.from.bytes + step && middle + step <= rise.to.bytes;
  return rise;
}

uint64_t Series::gain() const {
  return levels_.empty() ? 0 : Rise{levels_.front(), levels_.back()}.bytes();
}

void MemoryCourse::add_counter(const Counter& counter) {
  if (!(counter.value >= 0 && counter.value < static_cast<double>(kMostBytes))) return;
  const Level level{counter.time_ns, static_cast<uint64_t>(counter.value)};
  if (counter.name == kMemoryCounter) live_heap_.add(level);
  if (counter.name == kResidentCounter) {
    if (!latest_) latest_.emplace();
    latest_->bytes = level.bytes;
    resident_.add(level);
  }
  if (!latest_) return;
  if (counter.name == kContainerLimitCounter) latest_->limit_bytes = level.bytes;
  if (counter.name == kContainerCounter) {
    latest_->container_bytes = level.bytes;
    most_in_container_bytes_ = std::max(most_in_container_bytes_, level.bytes);
  }
  if (const size_t part = std::ranges::find(kPartCounters, counter.name) - kPartCounters.begin();
      part < kMemoryParts) {
    latest_->parts.resize(kMemoryParts);
    latest_->parts[part] = level.bytes;
    parts_[part].add(level);
  }
}

void MemoryCourse::add(const Recording& chunk) {
  for (const Counter& counter : chunk.counters) add_counter(counter);
  for (const Span& span : chunk.spans) {
    if (span.name != kGcSpan) continue;
    const Labels& attributes = chunk.label_sets[span.attributes];
    const auto bytes = attribute_number(attributes, kGcHeapBytes);
    if (!bytes || *bytes >= kMostBytes) continue;
    live_heap_.add({span.end_ns, *bytes});
    if (attribute_number(attributes, kGcGeneration).value_or(2) < 2)
      promoted_bytes_ += std::min(*bytes, attribute_number(attributes, kGcPromotedBytes).value_or(0));
  }
}

}  // namespace hotprobe::analysis

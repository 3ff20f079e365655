#include "analysis/memory_course.h"

#include <algorithm>
#include <cstdlib>

#include "analysis/finding.h"
#include "analysis/gc_totals.h"
#include "base/clock.h"
#include "profile/runtime_spans.h"
#include "profile/workers.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr size_t kMaxLevels = 600;
// Too few for a floor. If each is above the one before, they are the floor.
constexpr size_t kFewLevels = 5;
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
    for (size_t at = 0; at < kMaxLevels / 2; ++at)
      levels_[at] = lower_of(levels_[2 * at], levels_[2 * at + 1]);
    levels_.resize(kMaxLevels / 2);
    width_ *= 2;
  }
  levels_.push_back(level);
  in_last_ = 1;
}

Rise Series::rise() const {
  constexpr uint64_t kStepsOfRise = 5;  // a step must have at least one of them
  if (levels_.size() < 3) return {};
  const auto [first, last] = std::ranges::minmax(levels_, {}, &Level::time_ns);
  const int64_t sixth_ns = (last.time_ns - first.time_ns) / 6;
  // Collections can be so few that a third of the time has none. The nearest then stands in.
  const auto floor_of = [&, start_ns = first.time_ns](int64_t third) {
    return std::ranges::min(levels_, {}, [&](const Level& level) {
      const int64_t distance_ns = std::abs(level.time_ns - start_ns - (2 * third + 1) * sixth_ns);
      return std::pair(std::max(distance_ns, sixth_ns + kMillisecond), level.bytes);
    });
  };
  Rise rise{floor_of(0), floor_of(2)};
  const uint64_t middle = floor_of(1).bytes, step = rise.bytes() / kStepsOfRise;
  rise.is_steady = step > 0 && middle >= rise.from.bytes + step && middle + step <= rise.to.bytes;
  if (levels_.size() > kFewLevels || !std::ranges::is_sorted(levels_, {}, &Level::bytes)) return rise;
  const uint64_t before_last = levels_[levels_.size() - 2].bytes, gain_step = gain() / kStepsOfRise;
  const bool goes_on = gain_step > 0 && levels_.front().bytes + gain_step <= before_last &&
                       before_last + gain_step <= levels_.back().bytes;
  return goes_on ? Rise{levels_.front(), levels_.back(), true} : rise;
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
    if (attribute_number(attributes, kGcGeneration).value_or(2) < 2) {
      promoted_bytes_ += std::min(*bytes, attribute_number(attributes, kGcPromotedBytes).value_or(0));
    } else {
      fully_collected_.add({span.end_ns, *bytes});
    }
  }
}

}  // namespace hotprobe::analysis

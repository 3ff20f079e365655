#include "analysis/timeline.h"

#include <algorithm>

namespace hotprobe::analysis {
namespace {

int64_t overlap(int64_t slot, int64_t slot_ns, int64_t from_ns, int64_t to_ns) {
  return std::min(to_ns - slot * slot_ns, slot_ns) - std::max<int64_t>(from_ns - slot * slot_ns, 0);
}

}  // namespace

void Timeline::add(int64_t start_ns, int64_t duration_ns) {
  const int64_t end_ns = start_ns + duration_ns;
  while (end_ns / slot_ns_ >= static_cast<int64_t>(kSlots)) {
    for (size_t i = 0; i < kSlots; ++i) {
      covered_ns_[i] = i < kSlots / 2 ? covered_ns_[2 * i] + covered_ns_[2 * i + 1] : 0;
    }
    slot_ns_ *= 2;
  }
  if (end_ns <= 0) return;
  for (int64_t slot = std::max<int64_t>(start_ns, 0) / slot_ns_; slot <= end_ns / slot_ns_; ++slot) {
    covered_ns_[slot] += static_cast<float>(overlap(slot, slot_ns_, start_ns, end_ns));
  }
}

double Timeline::level(int64_t from_ns, int64_t to_ns) const {
  if (to_ns <= from_ns || to_ns <= 0) return 0;
  double covered_ns = 0;
  const int64_t last = std::min<int64_t>(to_ns / slot_ns_, kSlots - 1);
  for (int64_t slot = std::max<int64_t>(from_ns, 0) / slot_ns_; slot <= last; ++slot) {
    const auto inside_ns = static_cast<double>(overlap(slot, slot_ns_, from_ns, to_ns));
    covered_ns += covered_ns_[slot] * inside_ns / static_cast<double>(slot_ns_);
  }
  return covered_ns / static_cast<double>(to_ns - from_ns);
}

}  // namespace hotprobe::analysis

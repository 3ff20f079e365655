#include "analysis/comparand.h"

#include <algorithm>
#include <utility>

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr int64_t kMaxSlices = 48;

}  // namespace

void Comparand::Slices::make_room(int64_t offset_ns) {
  for (; offset_ns / width_ns >= kMaxSlices; width_ns *= 2) {
    for (size_t index = 1; index < slices.size(); ++index) {
      for (const auto& [node, tally] : std::exchange(slices[index], {})) slices[index / 2][node] += tally;
    }
    slices.resize((slices.size() + 1) / 2);
  }
  slices.resize(std::max<size_t>(slices.size(), offset_ns / width_ns + 1));
}

void Comparand::Slices::add(StackId node, int64_t offset_ns, int64_t length_ns, Tally tally) {
  make_room(offset_ns + std::max<int64_t>(0, length_ns - 1));
  for (;;) {
    const int64_t inside_ns = width_ns - offset_ns % width_ns;
    Tally& sum = slices[offset_ns / width_ns][node];
    if (length_ns <= inside_ns) {
      sum += tally;
      return;
    }
    sum += {inside_ns, std::exchange(tally.samples, 0)};
    tally.weight -= inside_ns;
    length_ns -= inside_ns;
    offset_ns += inside_ns;
  }
}

void Comparand::add(const Recording& chunk) {
  fact_merger_.add(facts_, chunk);
  const std::vector<StackId> nodes = tree_.add(chunk);
  // An import puts all its samples at its start.
  const bool timed = std::ranges::any_of(
      chunk.samples, [&](const Sample& sample) { return sample.time_ns > chunk.start_ns; });
  for (const Sample& sample : chunk.samples) {
    Slices& event = events_[sample.event];
    const int64_t offset_ns = sample.time_ns - facts_.start_ns;
    const int64_t length_ns = sample.event == Event::wall ? sample.weight : 0;
    if (timed && offset_ns + length_ns >= 0) {
      event.add(nodes[sample.stack], std::max<int64_t>(0, offset_ns), length_ns,
                {sample.weight, sample.count});
    } else {
      event.untimed[nodes[sample.stack]] += {sample.weight, sample.count};
    }
  }
}

std::vector<const Comparand::Slice*> Comparand::slices(Event event) const {
  std::vector<const Slice*> all;
  if (!events_.contains(event)) return all;
  for (const Slice& slice : events_.at(event).slices) all.push_back(&slice);
  all.push_back(&events_.at(event).untimed);
  return all;
}

size_t Comparand::even_slices(Event event) const {
  return events_.contains(event) ? std::max<size_t>(events_.at(event).slices.size(), 1) - 1 : 0;
}

}  // namespace hotprobe::analysis

// Samples are stored in runs of one event and thread. Weights stay exact, and so do the times of wall
// samples, whose borders many threads share. The time of a cpu sample is kept to its period, within 1 to 10
// ms: the rest is jitter, and would be a sixth of the blob. Any other is kept to the millisecond.
#include "server/timeline_codec.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "profile/chunk_body.h"
#include "server/packing.h"

namespace hotprobe::server {

using namespace profile;

namespace {

// Stored: add, never renumber.
enum Column : uint8_t {
  kRuns,
  kStackIds,
  kStackLow,
  kStackHigh,
  kStates,  // with kHasContext, the id of the context follows
  kCounts,
  kWeights,
  kTimes,
  kBorders,
  kWallGaps,
  kWallLengths,
  kRest,
  kColumns,
};

constexpr uint8_t kHasContext = 0x80;

// Sorted and distinct.
class NumberTable {
 public:
  explicit NumberTable(std::vector<uint64_t> numbers) : numbers_(std::move(numbers)) {
    std::ranges::sort(numbers_);
    numbers_.erase(std::ranges::unique(numbers_).begin(), numbers_.end());
  }
  uint64_t place_of(uint64_t number) const {
    return std::ranges::lower_bound(numbers_, number) - numbers_.begin();
  }
  void append_to(std::string& out) const {
    uint64_t last = 0;
    for (const uint64_t number : numbers_) append_uleb128(out, number - std::exchange(last, number));
  }
  static std::vector<uint64_t> read(ByteReader& in) {
    std::vector<uint64_t> numbers;
    numbers.reserve(in.remaining());
    for (uint64_t number = 0; !in.at_end();) numbers.push_back(number += in.uleb128());
    return numbers;
  }

 private:
  std::vector<uint64_t> numbers_;
};

Recording without_dictionaries(const Recording& all) {
  return {.start_ns = all.start_ns,
          .end_ns = all.end_ns,
          .engine = all.engine,
          .events = all.events,
          .threads = all.threads,
          .label_sets = all.label_sets,
          .contexts = all.contexts,
          .spans = all.spans,
          .counters = all.counters,
          .losses = all.losses,
          .usage = all.usage,
          .cleanup = all.cleanup,
          .notes = all.notes,
          .partial_reason = all.partial_reason,
          .end_reason = all.end_reason};
}

// What a sample is written against: the units of its run, and the sample before it.
struct Baseline {
  uint64_t weight_unit = 1;
  uint64_t tick_ms = 1;
  uint64_t weight = 0;
  uint64_t tick = 0;
  uint64_t border = 0;
};

Baseline baseline_for(const std::vector<const Sample*>& run) {
  if (run.front()->event == Event::wall) return {};
  int64_t unit = 0;
  int64_t lightest = INT64_MAX;
  for (const Sample* sample : run) {
    unit = std::gcd(unit, sample->weight);
    lightest = std::min(lightest, sample->weight);
  }
  const int64_t tick_ms =
      run.front()->event == Event::cpu ? std::clamp<int64_t>(lightest / kMillisecond, 1, 10) : 1;
  return {static_cast<uint64_t>(std::max<int64_t>(unit, 1)), static_cast<uint64_t>(tick_ms)};
}

class SampleReader {
 public:
  explicit SampleReader(Columns& in) : in_(in), borders_(NumberTable::read(in[kBorders])) {}

  // Times are still counted from the recording's start, except those of wall samples.
  Result<Timeline> read() {
    Timeline timeline{.stack_ids = NumberTable::read(in_[kStackIds])};
    std::vector<Sample>& samples = timeline.recording.samples;
    samples.reserve(in_[kStackLow].remaining());
    for (ByteReader& runs = in_[kRuns]; !runs.at_end();) {
      const Sample first{.thread = static_cast<ThreadIndex>(runs.uleb128() - 1), .event = runs.read<Event>()};
      const uint64_t length = runs.uleb128();
      if (first.event > Event::exception || length > in_[kStackLow].remaining()) return damaged_blob();
      Baseline baseline{.weight_unit = runs.uleb128(), .tick_ms = runs.uleb128()};
      for (uint64_t i = 0; i < length; ++i) {
        Sample& sample = samples.emplace_back(first);
        if (!read_sample(sample, baseline) || sample.stack >= timeline.stack_ids.size())
          return damaged_blob();
      }
    }
    HP_CHECK(in_.check());
    return timeline;
  }

 private:
  bool read_sample(Sample& sample, Baseline& baseline) {
    sample.stack = in_[kStackLow].read<uint8_t>() | in_[kStackHigh].uleb128() << 8;
    const auto state = in_[kStates].read<uint8_t>();
    sample.state = static_cast<ThreadState>(state & ~kHasContext);
    if ((state & kHasContext) != 0) sample.context = in_[kStates].uleb128();
    if (sample.event == Event::wall) {
      const uint64_t start = baseline.border + in_[kWallGaps].zigzag();
      const uint64_t length = in_[kWallLengths].uleb128();
      baseline.border = start + length;
      if (start >= borders_.size() || baseline.border >= borders_.size()) return false;
      sample.time_ns = static_cast<int64_t>(borders_[start]);
      sample.weight = static_cast<int64_t>(borders_[baseline.border] - borders_[start]);
      sample.count = in_[kCounts].uleb128();
    } else {
      baseline.weight += in_[kWeights].zigzag();
      baseline.tick += in_[kTimes].zigzag();
      sample.weight = static_cast<int64_t>(baseline.weight * baseline.weight_unit);
      sample.time_ns = static_cast<int64_t>(baseline.tick * baseline.tick_ms * kMillisecond);
      sample.count = in_[kCounts].uleb128();
    }
    return sample.state <= ThreadState::runnable;
  }

  Columns& in_;
  std::vector<uint64_t> borders_;
};

}  // namespace

Result<std::string> encode_timeline(const Recording& recording, std::span<const uint64_t> stack_ids) {
  std::map<std::pair<Event, ThreadIndex>, std::vector<const Sample*>> runs;
  std::vector<uint64_t> sampled_ids;
  std::vector<uint64_t> wall_times;
  sampled_ids.reserve(recording.samples.size());
  for (const Sample& sample : recording.samples) {
    runs[{sample.event, sample.thread}].push_back(&sample);
    sampled_ids.push_back(stack_ids[sample.stack]);
    if (sample.event != Event::wall) continue;
    wall_times.push_back(sample.time_ns);
    wall_times.push_back(sample.time_ns + sample.weight);
  }
  const NumberTable stacks(std::move(sampled_ids));
  const NumberTable borders(std::move(wall_times));

  std::array<std::string, kColumns> out;
  stacks.append_to(out[kStackIds]);
  borders.append_to(out[kBorders]);
  for (const auto& [key, samples] : runs) {
    append_uleb128(out[kRuns], static_cast<ThreadIndex>(key.second + 1));
    append_raw(out[kRuns], key.first);
    append_uleb128(out[kRuns], samples.size());
    Baseline baseline = baseline_for(samples);
    append_uleb128(out[kRuns], baseline.weight_unit);
    append_uleb128(out[kRuns], baseline.tick_ms);
    for (const Sample* sample : samples) {
      const uint64_t stack = stacks.place_of(stack_ids[sample->stack]);
      out[kStackLow] += static_cast<char>(stack);
      append_uleb128(out[kStackHigh], stack >> 8);
      const bool has_context = sample->context != kNoContext;
      out[kStates] += static_cast<char>(std::to_underlying(sample->state) | (has_context ? kHasContext : 0));
      if (has_context) append_uleb128(out[kStates], sample->context);
      append_uleb128(out[kCounts], sample->count);
      if (sample->event == Event::wall) {
        const uint64_t start = borders.place_of(sample->time_ns);
        const uint64_t end = borders.place_of(sample->time_ns + sample->weight);
        append_zigzag(out[kWallGaps], start - std::exchange(baseline.border, end));
        append_uleb128(out[kWallLengths], end - start);
      } else {
        const uint64_t weight = sample->weight / baseline.weight_unit;
        const int64_t tick_ns = static_cast<int64_t>(baseline.tick_ms) * kMillisecond;
        const auto tick = static_cast<uint64_t>((sample->time_ns - recording.start_ns) / tick_ns);
        append_zigzag(out[kWeights], weight - std::exchange(baseline.weight, weight));
        append_zigzag(out[kTimes], tick - std::exchange(baseline.tick, tick));
      }
    }
  }
  HP_TRY(out[kRest], encode_body(without_dictionaries(recording)));
  return pack_columns(out);
}

Result<Timeline> decode_timeline_weights(std::string_view blob) {
  HP_TRY(Columns in, Columns::unpack(blob, kColumns));
  return SampleReader(in).read();
}

Result<Timeline> decode_timeline(std::string_view blob) {
  HP_TRY(Columns in, Columns::unpack(blob, kColumns));
  HP_TRY(Timeline timeline, SampleReader(in).read());
  HP_TRY(Recording rest, decode_body(in[kRest].rest()));
  rest.samples = std::move(timeline.recording.samples);
  for (Sample& sample : rest.samples) {
    if (sample.thread != kNoThread && sample.thread >= rest.threads.size()) return damaged_blob();
    if (sample.context >= rest.contexts.size()) return damaged_blob();
    if (sample.event != Event::wall)
      sample.time_ns = static_cast<int64_t>(static_cast<uint64_t>(sample.time_ns) + rest.start_ns);
  }
  timeline.recording = std::move(rest);
  return timeline;
}

Result<std::string> encode_processes(const std::vector<Process>& processes) {
  return encode_body({.processes = processes});
}

Result<std::vector<Process>> decode_processes(std::string_view bytes) {
  HP_TRY(Recording holder, decode_body(bytes));
  return std::move(holder.processes);
}

void append_frame(std::string& out, const Frame& frame) {
  for (const std::string* text :
       {&frame.function, &frame.class_name, &frame.module, &frame.file, &frame.raw_name})
    append_text(out, *text);
  append_uleb128(out, frame.line);
  append_raw(out, frame.kind);
  if (frame.owner != Owner::unknown) append_raw(out, frame.owner);
}

Frame decode_frame(std::string_view bytes) {
  ByteReader in(bytes);
  Frame frame;
  for (std::string* text : {&frame.function, &frame.class_name, &frame.module, &frame.file, &frame.raw_name})
    *text = read_text(in);
  frame.line = in.uleb128();
  frame.kind = std::min(in.read<FrameKind>(), FrameKind::synthetic);
  if (!in.at_end()) frame.owner = std::min(in.read<Owner>(), Owner::library);
  return frame;
}

std::string encode_labels(const Labels& labels) {
  std::string out;
  for (const auto& [name, value] : labels) {
    append_text(out, name);
    append_text(out, value);
  }
  return out;
}

Labels decode_labels(std::string_view bytes) {
  Labels labels;
  for (ByteReader in(bytes); !in.at_end();) {
    const std::string name(read_text(in));
    labels[name] = read_text(in);
  }
  return labels;
}

void append_total(Recording& recording, Sample sample, uint64_t count) {
  do {
    sample.count = std::min<uint64_t>(count, UINT32_MAX);
    recording.samples.push_back(sample);
    sample.weight = 0;
    count -= sample.count;
  } while (count > 0);
}

}  // namespace hotprobe::server

#include "server/clickhouse/batch.h"

#include <algorithm>
#include <map>

#include "server/clickhouse/ids.h"
#include "server/clickhouse/row_binary.h"
#include "server/clickhouse/schema.h"
#include "server/timeline_codec.h"

namespace hotprobe::server::clickhouse {
namespace {

using profile::kEmptyStack;
using profile::StackId;

class DictionaryWriter {
 public:
  DictionaryWriter(Batch& batch, const EntryKeys& stored, const profile::Recording& recording, uint32_t day,
                   uint64_t service)
      : batch_(batch), stored_(stored), recording_(recording), day_(day), service_(service) {
    frame_ids_.reserve(recording.frames.size());
    std::string bytes;
    for (const profile::Frame& frame : recording.frames) {
      bytes.clear();
      append_frame(bytes, frame);
      frame_ids_.push_back(add_text(bytes));
    }
    stack_ids_.resize(recording.stacks.size());
    depths_.resize(recording.stacks.size());
    for (StackId stack = 1; stack < recording.stacks.size(); ++stack) {
      const auto [caller, frame] = recording.stacks[stack];
      stack_ids_[stack] = combine_ids(stack_ids_[caller], frame_ids_[frame]);
      depths_[stack] = depths_[caller] + 1;
    }
  }

  uint64_t add_text(std::string_view bytes) {
    const uint64_t id = id_of(bytes);
    if (is_new(id)) append_row(batch_.texts, day_, service_, id, bytes);
    return id;
  }

  uint64_t id_of_stack(StackId stack) const { return stack_ids_[stack]; }

  void add_stack(StackId stack) {
    while (stack != kEmptyStack && is_new(stack_ids_[stack])) {
      const uint64_t id = stack_ids_[stack];
      std::vector<uint64_t> frames((depths_[stack] - 1) % kSegmentFrames + 1);
      for (size_t left = frames.size(); left > 0; stack = recording_.stacks[stack].caller)
        frames[--left] = frame_ids_[recording_.stacks[stack].frame];
      append_row(batch_.stacks, day_, service_, id, stack_ids_[stack], frames);
    }
  }

 private:
  bool is_new(uint64_t id) {
    const uint64_t key = combine_ids(service_ + day_, id);
    return !stored_.contains(key) && batch_.day_of_entry.emplace(key, day_).second;
  }

  Batch& batch_;
  const EntryKeys& stored_;
  const profile::Recording& recording_;
  uint32_t day_;
  uint64_t service_;
  std::vector<uint64_t> frame_ids_;
  std::vector<uint64_t> stack_ids_;
  std::vector<uint32_t> depths_;
};

struct Totals {
  std::vector<uint64_t> stacks;
  std::vector<uint8_t> kinds;
  std::vector<int64_t> weights;
  std::vector<int64_t> counts;
  std::vector<uint64_t> place_of_stack;  // by the recording's own ids
};

// In the order of the ids, so that the arrays of one process look alike from row to row and compress.
Totals totals_of(const profile::Recording& recording, DictionaryWriter& dictionary) {
  struct Amount {
    int64_t weight = 0;
    int64_t count = 0;
  };
  std::map<std::tuple<uint64_t, uint8_t, StackId>, Amount> amounts;
  for (const profile::Sample& sample : recording.samples) {
    const auto kind = static_cast<uint8_t>(std::to_underlying(sample.event) * kStatesPerEvent +
                                           std::to_underlying(sample.state));
    Amount& amount = amounts[{dictionary.id_of_stack(sample.stack), kind, sample.stack}];
    amount.weight += sample.weight;
    amount.count += sample.count;
  }
  Totals totals{.place_of_stack = std::vector<uint64_t>(recording.stacks.size())};
  for (const auto& [key, amount] : amounts) {
    const auto [id, kind, stack] = key;
    dictionary.add_stack(stack);
    totals.place_of_stack[stack] = totals.stacks.size();
    totals.stacks.push_back(id);
    totals.kinds.push_back(kind);
    totals.weights.push_back(amount.weight);
    totals.counts.push_back(amount.count);
  }
  return totals;
}

}  // namespace

Result<> add_to_batch(Batch& batch, const Profile& profile, int64_t time_s, const EntryKeys& stored) {
  const uint32_t day = day_of(time_s);
  const uint64_t service = id_of(profile.service);
  const uint64_t series = high_half(profile.series_id);
  DictionaryWriter dictionary(batch, stored, profile.recording, day, service);
  const Totals totals = totals_of(profile.recording, dictionary);
  HP_TRY(const std::string processes, encode_processes(profile.recording.processes));
  HP_TRY(const std::string timeline, encode_timeline(profile.recording, totals.place_of_stack));

  const Sums& sums = profile.sums;
  append_row(batch.profiles, day, service, hour_of(time_s), series, time_s, high_half(profile.id),
             low_half(profile.id), sums.profiles, sums.duration_ns, sums.rows, sums.lost, sums.partial);
  static_assert(profile::kEventCount == 5, "a new event needs a new column");
  for (const int64_t weight : sums.weights) append_value(batch.profiles, weight);
  append_row(batch.profiles, totals.stacks, totals.kinds, totals.weights, totals.counts,
             dictionary.add_text(processes), timeline);

  if (!profile.trace_keys.empty())
    append_row(batch.traces, day, service, series, time_s, high_half(profile.id), profile.service,
               profile.trace_keys);
  append_series(batch.series, {profile.service, profile.labels, profile.command, time_s, time_s}, series);
  return {};
}

void append_series(std::string& rows, const Series& series, uint64_t id) {
  const std::string labels = encode_labels(series.labels);
  for (const uint8_t edge : {0, 1}) {
    const int64_t time_s = edge == 0 ? series.first_s : series.last_s;
    const auto priority = static_cast<uint64_t>(edge == 0 ? INT64_MAX - time_s : time_s);
    append_row(rows, day_of(time_s), id_of(series.service), id, id_of(series.command), edge, priority, time_s,
               series.service, labels, series.command);
  }
}

}  // namespace hotprobe::server::clickhouse

#include "server/sqlite/totals.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "server/packing.h"
#include "server/timeline_codec.h"

namespace hotprobe::server::sqlite {

using namespace profile;

namespace {

// A run is the entries of one event and state. Its weights are multiples of a unit: for cpu that is as a rule
// the sampling period, and a weight is then implied by its count.
enum TotalsColumn : uint8_t { kRuns, kStacks, kCounts, kWeights, kTotalsColumns };

constexpr uint64_t kMaxWeight = INT64_MAX;
// Far beyond a full dictionary and the largest upload.
constexpr uint64_t kMaxStacks = 1 << 27;

void for_each_field(auto& sums, const auto& visit) {
  for (auto* field : {&sums.profiles, &sums.duration_ns, &sums.rows, &sums.lost, &sums.partial})
    visit(*field);
  for (auto& weight : sums.weights) visit(weight);
}

}  // namespace

std::string encode_sums(const Sums& sums) {
  std::string out;
  for_each_field(sums, [&](int64_t field) { append_uleb128(out, field); });
  return out;
}

Sums decode_sums(std::string_view bytes) {
  Sums sums;
  ByteReader in(bytes);
  for_each_field(sums, [&](int64_t& field) { field = static_cast<int64_t>(in.uleb128()); });
  return sums;
}

Result<> Totals::add(const Entry& entry) {
  std::vector<uint32_t>& places =
      places_[std::to_underlying(entry.event) * kStates + std::to_underlying(entry.state)];
  if (entry.stack >= places.size()) {
    if (entry.stack >= kMaxStacks) return damaged_blob();
    places.resize(entry.stack + 1024);
  }
  uint32_t& place = places[entry.stack];
  if (place == 0) {
    entries_.push_back({entry.stack, entry.event, entry.state});
    place = entries_.size();
  }
  Entry& sum = entries_[place - 1];
  sum.weight = std::min(sum.weight + std::min(entry.weight, kMaxWeight), kMaxWeight);
  sum.count += entry.count;
  return {};
}

Result<> Totals::add_timeline(std::string_view blob) {
  HP_TRY(const Timeline timeline, decode_timeline_weights(blob));
  for (const Sample& sample : timeline.recording.samples) {
    if (only_ && sample.event != only_) continue;
    HP_CHECK(add({static_cast<StackId>(timeline.stack_ids[sample.stack]), sample.event, sample.state,
                  static_cast<uint64_t>(sample.weight), sample.count}));
  }
  return {};
}

Result<> Totals::add_rollup(std::string_view blob) {
  HP_TRY(Columns in, Columns::unpack(blob, kTotalsColumns));
  for (ByteReader& runs = in[kRuns]; !runs.at_end();) {
    Entry entry{.event = runs.read<Event>(), .state = runs.read<ThreadState>()};
    const uint64_t unit = runs.uleb128();
    const uint64_t length = runs.uleb128();
    if (entry.event > Event::exception || entry.state > ThreadState::runnable ||
        length > in[kStacks].remaining())
      return damaged_blob();
    if (only_ && entry.event > only_) break;
    for (uint64_t i = 0; i < length; ++i) {
      entry.stack += in[kStacks].uleb128();
      entry.count = in[kCounts].uleb128();
      entry.weight = (entry.count + in[kWeights].zigzag()) * unit;
      if (!only_ || entry.event == only_) HP_CHECK(add(entry));
    }
  }
  return in.check();
}

size_t Totals::memory_bytes() const {
  size_t bytes = 2 * entries_.size() * sizeof(Entry);
  for (const std::vector<uint32_t>& places : places_) bytes += places.size() * sizeof(uint32_t);
  return bytes;
}

std::vector<Totals::Entry> Totals::sorted() const {
  std::vector<Entry> entries;
  entries.reserve(entries_.size());
  for (const std::vector<uint32_t>& places : places_) {
    for (const uint32_t place : places) {
      if (place != 0) entries.push_back(entries_[place - 1]);
    }
  }
  return entries;
}

Result<std::string> Totals::as_rollup() const {
  const std::vector<Entry> entries = sorted();
  std::array<std::string, kTotalsColumns> out;
  for (auto start = entries.begin(); start != entries.end();) {
    const auto end = std::find_if(start, entries.end(), [&](const Entry& entry) {
      return entry.event != start->event || entry.state != start->state;
    });
    const std::span run(std::exchange(start, end), end);
    uint64_t unit = 0;
    for (const Entry& entry : run) unit = std::gcd(unit, entry.weight);
    unit = std::max<uint64_t>(unit, 1);
    append_raw(out[kRuns], run.front().event);
    append_raw(out[kRuns], run.front().state);
    append_uleb128(out[kRuns], unit);
    append_uleb128(out[kRuns], run.size());
    StackId last = 0;
    for (const Entry& entry : run) {
      append_uleb128(out[kStacks], entry.stack - std::exchange(last, entry.stack));
      append_uleb128(out[kCounts], entry.count);
      append_zigzag(out[kWeights], entry.weight / unit - entry.count);
    }
  }
  return pack_columns(out);
}

}  // namespace hotprobe::server::sqlite

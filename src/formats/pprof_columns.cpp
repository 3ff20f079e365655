#include "formats/pprof_columns.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"
#include "formats/imported.h"

namespace hotprobe::formats::pprof {

using namespace profile;

namespace {

// "Lock-Time" is "lock_time".
std::string plain_name(std::string_view type) {
  std::string name = to_lower(type);
  std::ranges::replace(name, '-', '_');
  return name;
}

// What a weight and its count have in common: "lock" of "lock_time".
std::string stem_of(std::string_view type) {
  const std::string name = plain_name(type);
  for (const std::string_view suffix : {"_time", "_size", "_space", "_bytes", "_event"}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name == "delay" ? "lock" : name;
}

bool is_plain_samples(const Quantity& column) {
  const std::string name = plain_name(column.type);
  return name == "samples" || name == "sample";
}

// The names are those of hotprobe, Go, Pyroscope's agents and Datadog's.
std::optional<Event> event_of(const Quantity& column) {
  const std::string stem = stem_of(column.type);
  if (stem == "exception" || stem == "exceptions") return Event::exception;
  if (column.unit == "bytes" && (stem == "alloc" || stem == "alloc_in_new_tlab")) return Event::alloc;
  if (!nanoseconds_in(column.unit)) return std::nullopt;
  if (stem == "cpu") return Event::cpu;
  if (stem == "wall") return Event::wall;
  if (stem == "lock") return Event::lock;
  return std::nullopt;
}

class Chooser {
 public:
  explicit Chooser(const Header& header)
      : header_(header), types_(header.sample_types), used_(types_.size()) {}

  Columns choose() && {
    for (size_t index = 0; index < types_.size(); ++index) {
      if (const auto event = event_of(types_[index]); event && !has(*event)) add(index, *event);
    }
    add_unscaled_exceptions();
    for (Column& column : chosen_.read) find_own_count(column);
    for (Column& column : chosen_.read) find_shared_count(column);
    add_samples_of_period();
    if (chosen_.read.empty()) add_default();
    name_the_rest();
    return std::move(chosen_);
  }

 private:
  bool has(Event event) const { return std::ranges::count(chosen_.read, event, &Column::event) > 0; }

  Column& add(size_t index, Event event) {
    used_[index] = true;
    Column column{.index = index, .event = event, .scale = nanoseconds_in(types_[index].unit).value_or(1)};
    const bool has_period = header_.period_type.unit == types_[index].unit && header_.period > 0;
    if (has_period && header_.period <= kMaxQuantity / column.scale)
      column.period = header_.period * column.scale;
    return chosen_.read.emplace_back(column);
  }

  std::optional<size_t> take(std::string_view name) {
    for (size_t index = 0; index < types_.size(); ++index) {
      if (used_[index] || plain_name(types_[index].type) != name) continue;
      used_[index] = true;
      return index;
    }
    return std::nullopt;
  }

  // Datadog's PHP profiler has only this column for them.
  void add_unscaled_exceptions() {
    if (has(Event::exception)) return;
    if (const auto index = take("exception_samples")) add(*index, Event::exception);
  }

  void find_own_count(Column& column) {
    const std::string stem = stem_of(types_[column.index].type);
    for (const char* suffix : {"_samples", "_sample", "_count"}) {
      if (!column.count_index) column.count_index = take(stem + suffix);
    }
    if (!column.count_index && column.event == Event::lock) column.count_index = take("contentions");
    if (!column.count_index && column.event == Event::alloc && column.period > 0) {
      column.count_index = take(stem + "_objects");
      column.counts_objects = column.count_index.has_value();
    }
  }

  // "samples" counts the column after it, and as the last column the first that is a time.
  void find_shared_count(Column& column) {
    const bool is_sampled_time = column.event <= Event::wall;
    for (const size_t index : {column.index - 1, is_sampled_time ? types_.size() - 1 : SIZE_MAX}) {
      if (column.count_index || index >= types_.size() || used_[index] || !is_plain_samples(types_[index]))
        continue;
      used_[index] = true;
      column.count_index = index;
    }
  }

  // eBPF profilers write only counts, and the time that one stands for as the period.
  void add_samples_of_period() {
    const auto event = event_of(header_.period_type);
    const size_t index = std::ranges::find_if(types_, is_plain_samples) - types_.begin();
    if (!event || *event > Event::wall || has(*event) || index == types_.size() || used_[index]) return;
    const int64_t unit_ns = *nanoseconds_in(header_.period_type.unit);
    if (header_.period <= 0 || header_.period > kMaxQuantity / unit_ns) return;
    if (header_.period * unit_ns < kMicrosecond) return;  // a period of 1 stands for none
    Column& column = add(index, *event);
    column.scale = header_.period * unit_ns;
    column.count_index = index;
  }

  // What pprof itself would show: the default type, else the last.
  void add_default() {
    const size_t index = std::min<size_t>(
        std::ranges::find(types_, header_.default_type, &Quantity::type) - types_.begin(), types_.size() - 1);
    const auto& [type, unit] = types_[index];
    Column& column = add(index, unit == "bytes" ? Event::alloc : Event::cpu);
    chosen_.plain_counts = unit != "bytes" && !nanoseconds_in(unit);
    find_own_count(column);
    find_shared_count(column);
    if (is_plain_samples(types_[index]) && chosen_.plain_counts) column.count_index = index;
    if (type == "cpu" || type == "samples") return;
    chosen_.notes.emplace_back(valid_utf8(fmt::format("the event {} stands for the file's sample type {}/{}",
                                                      to_string(column.event), type, unit)));
  }

  void name_the_rest() {
    std::vector<std::string> names;
    for (size_t index = 0; index < types_.size(); ++index) {
      if (!used_[index]) names.push_back(fmt::format("{}/{}", types_[index].type, types_[index].unit));
    }
    if (!names.empty())
      chosen_.notes.push_back(left_out_note("sample types that no event stands for", names));
  }

  const Header& header_;
  const std::vector<Quantity>& types_;
  std::vector<bool> used_;
  Columns chosen_;
};

}  // namespace

Columns choose_columns(const Header& header) {
  return Chooser(header).choose();
}

uint32_t Column::count(std::span<const uint64_t> values) const {
  if (!count_index) return 1;
  uint64_t number = values[*count_index];
  if (counts_objects && number > 0) {
    // An object is sampled with a chance of 1 - exp(-size / period), and the writer has divided by that.
    const auto objects = static_cast<double>(number);
    const double size = static_cast<double>(values[index]) / objects;
    number = static_cast<uint64_t>(
        std::max(1.0, std::round(-objects * std::expm1(-size / static_cast<double>(period)))));
  }
  return std::min<uint64_t>(number, UINT32_MAX);
}

}  // namespace hotprobe::formats::pprof

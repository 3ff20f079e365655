#include <algorithm>
#include <protozero/pbf_builder.hpp>
#include <span>
#include <unordered_map>

#include "formats/gzip.h"
#include "formats/pprof.h"
#include "formats/pprof_fields.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;
using protozero::pbf_builder;

namespace {

class PprofWriter {
 public:
  PprofWriter(const Recording& recording, std::vector<Event> events)
      : recording_(recording), events_(std::move(events)) {
    string_id("");
  }

  std::string encode() && {
    write_sample_types();
    write_samples();
    write_frames();
    profile_.add_int64(pprof::Profile::time_nanos, recording_.start_ns);
    profile_.add_int64(pprof::Profile::duration_nanos, recording_.end_ns - recording_.start_ns);
    for (const profile::Note& note : recording_.notes)
      profile_.add_int64(pprof::Profile::comment, string_id(note.text));
    if (!recording_.partial_reason.empty()) {
      profile_.add_int64(pprof::Profile::comment, string_id("partial: " + recording_.partial_reason));
    }
    for (const std::string* text : strings_) profile_.add_string(pprof::Profile::string_table, *text);
    return std::move(bytes_);
  }

 private:
  // pprof has no time axis, so samples that agree in all of this become one.
  struct Row {
    StackId stack = kEmptyStack;
    uint32_t thread_name = 0;
    LabelSetId labels = kNoLabels;
    ContextId context = kNoContext;
    uint32_t sample = 0;
    auto key() const { return std::tuple(stack, thread_name, labels, context); }
  };

  uint32_t string_id(std::string_view text) {
    const auto [entry, added] = string_ids_.try_emplace(std::string(text), strings_.size());
    if (added) strings_.push_back(&entry->first);
    return entry->second;
  }

  void write_value_type(pprof::Profile field, std::string_view type, std::string_view unit) {
    pbf_builder<pprof::ValueType> message(profile_, field);
    message.add_int64(pprof::ValueType::type, string_id(type));
    message.add_int64(pprof::ValueType::unit, string_id(unit));
  }

  // Two columns for each event, its samples and then its weight, as Go's own profiles have them.
  void write_sample_types() {
    for (const Event event : events_) {
      const std::string name(to_string(event));
      write_value_type(pprof::Profile::sample_type, event == events_.front() ? "samples" : name + "_samples",
                       "count");
      write_value_type(pprof::Profile::sample_type, name, to_string(unit_of(recording_, event)));
    }
    const Event first = events_.front();
    profile_.add_int64(pprof::Profile::default_sample_type, string_id(to_string(first)));
    write_value_type(pprof::Profile::period_type, to_string(first), to_string(unit_of(recording_, first)));
    int64_t weight = 0;
    int64_t count = 0;
    for (const Sample& sample : recording_.samples) {
      if (sample.event != first) continue;
      weight += sample.weight;
      count += sample.count;
    }
    if (count > 0) profile_.add_int64(pprof::Profile::period, weight / count);
  }

  size_t column_of(Event event) const { return std::ranges::find(events_, event) - events_.begin(); }

  std::vector<Row> sorted_rows() {
    std::vector<uint32_t> thread_names;
    thread_names.reserve(recording_.threads.size());
    for (const Thread& thread : recording_.threads) thread_names.push_back(string_id(thread.name));
    std::vector<Row> rows;
    for (uint32_t index = 0; index < recording_.samples.size(); ++index) {
      const Sample& sample = recording_.samples[index];
      if (column_of(sample.event) == events_.size()) continue;
      rows.push_back({sample.stack, sample.thread == kNoThread ? 0 : thread_names[sample.thread],
                      sample.labels, sample.context, index});
    }
    std::ranges::sort(rows, {}, &Row::key);
    return rows;
  }

  void write_samples() {
    const std::vector<Row> rows = sorted_rows();
    std::vector<int64_t> values(events_.size() * 2);
    for (size_t i = 0; i < rows.size(); ++i) {
      const Sample& sample = recording_.samples[rows[i].sample];
      values[column_of(sample.event) * 2] += sample.count;
      values[column_of(sample.event) * 2 + 1] += sample.weight;
      if (i + 1 < rows.size() && rows[i + 1].key() == rows[i].key()) continue;
      write_sample(rows[i], values);
      std::ranges::fill(values, 0);
    }
  }

  void write_sample(const Row& row, std::span<const int64_t> values) {
    pbf_builder<pprof::Sample> message(profile_, pprof::Profile::sample);
    std::vector<uint64_t> leaf_first;
    for (StackId at = row.stack; at != kEmptyStack; at = recording_.stacks[at].caller) {
      leaf_first.push_back(recording_.stacks[at].frame + 1);
    }
    message.add_packed_uint64(pprof::Sample::location_id, leaf_first.begin(), leaf_first.end());
    message.add_packed_int64(pprof::Sample::value, values.begin(), values.end());
    const auto add_label = [&](std::string_view key, uint32_t value) {
      pbf_builder<pprof::Label> label(message, pprof::Sample::label);
      label.add_int64(pprof::Label::key, string_id(key));
      label.add_int64(pprof::Label::str, value);
    };
    if (row.thread_name != 0) add_label("thread", row.thread_name);
    for (const auto& [key, value] : recording_.label_sets[row.labels]) {
      if (key != kRoutedLabel) add_label(key, string_id(value));
    }
    // Grafana asks Pyroscope for the span with which a request entered the process.
    const Context& request = recording_.outermost(row.context);
    if (!request.span_id.empty()) add_label("span_id", string_id(request.span_id));
    if (!request.trace_id.empty()) add_label("trace_id", string_id(request.trace_id));
  }

  // A mapping only carries the module's name. has_functions keeps pprof from looking for the binary.
  uint64_t mapping_id(const std::string& module) {
    const auto [entry, added] = mapping_ids_.try_emplace(module, mapping_ids_.size() + 1);
    if (added) {
      pbf_builder<pprof::Mapping> message(profile_, pprof::Profile::mapping);
      message.add_uint64(pprof::Mapping::id, entry->second);
      message.add_int64(pprof::Mapping::filename, string_id(module));
      message.add_bool(pprof::Mapping::has_functions, true);
    }
    return entry->second;
  }

  uint64_t function_id(const Frame& frame) {
    // Where the system name equals the name, pprof takes it for C++ and strips what is in <> and ().
    const uint32_t name = string_id(frame.name());
    const uint32_t raw_name = frame.raw_name == frame.name() ? 0 : string_id(frame.raw_name);
    const uint32_t file = string_id(frame.file);
    const auto [entry, added] = function_ids_.try_emplace({name, raw_name, file}, function_ids_.size() + 1);
    if (added) {
      pbf_builder<pprof::Function> message(profile_, pprof::Profile::function);
      message.add_uint64(pprof::Function::id, entry->second);
      message.add_int64(pprof::Function::name, name);
      message.add_int64(pprof::Function::system_name, raw_name);
      message.add_int64(pprof::Function::filename, file);
    }
    return entry->second;
  }

  void write_frames() {
    // pprof takes the first mapping for the program.
    mapping_id(recording_title(recording_));
    for (FrameId id = 0; id < recording_.frames.size(); ++id) {
      const Frame& frame = recording_.frames[id];
      const uint64_t mapping = frame.module.empty() ? 0 : mapping_id(frame.module);
      const uint64_t function = function_id(frame);
      pbf_builder<pprof::Location> location(profile_, pprof::Profile::location);
      location.add_uint64(pprof::Location::id, id + 1);
      location.add_uint64(pprof::Location::mapping_id, mapping);
      pbf_builder<pprof::Line> line(location, pprof::Location::line);
      line.add_uint64(pprof::Line::function_id, function);
      line.add_int64(pprof::Line::line, frame.line);
    }
  }

  const Recording& recording_;
  std::vector<Event> events_;
  std::string bytes_;
  pbf_builder<pprof::Profile> profile_{bytes_};
  std::unordered_map<std::string, uint32_t> string_ids_;
  std::vector<const std::string*> strings_;
  std::map<std::string, uint64_t> mapping_ids_;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint64_t> function_ids_;
};

}  // namespace

Result<> write_pprof(const Recording& recording, std::optional<Event> event, const Sink& sink) {
  HP_TRY(const std::string packed, gzip(PprofWriter(recording, events_to_write(recording, event)).encode()));
  return sink(packed);
}

}  // namespace hotprobe::formats

#include <algorithm>
#include <climits>
#include <protozero/pbf_reader.hpp>
#include <ranges>
#include <unordered_map>

#include "base/text.h"
#include "formats/imported.h"
#include "formats/pprof.h"
#include "formats/pprof_columns.h"
#include "formats/pprof_fields.h"
#include "formats/sample_counts.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;
using protozero::pbf_reader;
using protozero::pbf_wire_type;

namespace {

// Bounds the entries of a table, and the fields of one message.
constexpr size_t kMaxEntries = size_t{1} << 23;
constexpr size_t kMaxColumns = 64;

// The fields of one message, by number. Throws protozero::exception for bytes that are no message.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  template <typename Field>
  std::vector<std::string_view> parts(Field field) const {
    std::vector<std::string_view> found;
    for (pbf_reader in(bytes_.data(), bytes_.size());
         in.next(std::to_underlying(field), pbf_wire_type::length_delimited);) {
      if (found.size() == kMaxEntries) throw protozero::invalid_length_exception();
      const protozero::data_view part = in.get_view();
      found.emplace_back(part.data(), part.size());
    }
    return found;
  }

  // Packed or not: writers use both.
  template <typename Field>
  std::vector<uint64_t> numbers(Field field) const {
    std::vector<uint64_t> found;
    const auto add = [&](uint64_t number) {
      if (found.size() == kMaxEntries) throw protozero::invalid_length_exception();
      found.push_back(number);
    };
    for (pbf_reader in(bytes_.data(), bytes_.size()); in.next(std::to_underlying(field));) {
      if (in.wire_type() == pbf_wire_type::varint) {
        add(in.get_uint64());
      } else if (in.wire_type() == pbf_wire_type::length_delimited) {
        for (const uint64_t number : in.get_packed_uint64()) add(number);
      } else {
        throw protozero::unknown_pbf_wire_type_exception();
      }
    }
    return found;
  }

  template <typename Field>
  uint64_t number(Field field) const {
    const std::vector<uint64_t> found = numbers(field);
    return found.empty() ? 0 : found.back();
  }

 private:
  std::string_view bytes_;
};

class PprofReader {
 public:
  explicit PprofReader(std::string_view bytes) : message_(bytes) {}

  Result<Recording> read() && {
    strings_ = message_.parts(pprof::Profile::string_table);
    if (strings_.empty() || !strings_[0].empty()) return fail("its string table is missing");
    Recording& recording = profile_.recording();
    recording.engine = "pprof";
    const uint64_t start_ns = message_.number(pprof::Profile::time_nanos);
    const uint64_t duration_ns = message_.number(pprof::Profile::duration_nanos);
    if (start_ns < kMaxQuantity / 2) recording.start_ns = static_cast<int64_t>(start_ns);
    recording.end_ns =
        recording.start_ns + (duration_ns < kMaxQuantity / 2 ? static_cast<int64_t>(duration_ns) : 0);

    read_comments();
    HP_CHECK(choose_columns());
    HP_CHECK(read_locations());
    size_t number = 0;
    for (const std::string_view sample : message_.parts(pprof::Profile::sample)) {
      ++number;
      if (const Result<> read = read_sample(Message(sample)); !read) {
        return wrap(read.error(), fmt::format("sample {}", number));
      }
    }
    for (const pprof::Column& column : columns_) {
      if (!column.count_index)
        infer_counts(recording, column.event, {.stated_period = column.period, .resolution = column.scale});
    }
    return std::move(profile_).finish();
  }

 private:
  // Those by which hotprobe's own export tells what it lacks.
  void read_comments() {
    constexpr std::string_view kPartial = "partial: ";
    constexpr size_t kMaxComments = 100;
    constexpr size_t kLongestComment = 8192;
    Recording& recording = profile_.recording();
    for (const uint64_t index : message_.numbers(pprof::Profile::comment)) {
      const std::string_view comment =
          index < strings_.size() ? strings_[index].substr(0, kLongestComment) : "";
      if (comment.starts_with(kPartial))
        recording.partial_reason = valid_utf8(comment.substr(kPartial.size()));
      if (recording.notes.size() == kMaxComments) continue;
      if (comment.starts_with(kCountsNote)) recording.notes.emplace_back(valid_utf8(comment));
      if (comment.starts_with(kLeftOutNote))
        recording.notes.push_back({valid_utf8(comment), profile::NoteKind::left_out});
    }
  }

  template <typename Field>
  Result<std::string_view> text(const Message& message, Field field) const {
    const uint64_t index = message.number(field);
    if (index >= strings_.size()) return fail("it refers to string {}, which it does not have", index);
    return strings_[index];
  }

  Result<std::vector<pprof::Quantity>> value_types(pprof::Profile field) const {
    std::vector<pprof::Quantity> types;
    for (const std::string_view part : message_.parts(field)) {
      if (types.size() == kMaxColumns) return fail("it has more than {} sample types", kMaxColumns);
      HP_TRY(const auto type, text(Message(part), pprof::ValueType::type));
      HP_TRY(const auto unit, text(Message(part), pprof::ValueType::unit));
      types.push_back({type, unit});
    }
    return types;
  }

  Result<> choose_columns() {
    pprof::Header header{.period = static_cast<int64_t>(message_.number(pprof::Profile::period))};
    HP_TRY(header.sample_types, value_types(pprof::Profile::sample_type));
    if (header.sample_types.empty()) return fail("it has no sample type");
    HP_TRY(const auto period_types, value_types(pprof::Profile::period_type));
    if (!period_types.empty()) header.period_type = period_types[0];
    header.default_type = text(message_, pprof::Profile::default_sample_type).value_or("");
    column_count_ = header.sample_types.size();

    pprof::Columns chosen = pprof::choose_columns(header);
    Recording& recording = profile_.recording();
    if (chosen.plain_counts) recording.engine += kPlainCountsSuffix;
    recording.notes.insert(recording.notes.end(), chosen.notes.begin(), chosen.notes.end());
    columns_ = std::move(chosen.read);
    return {};
  }

  Result<> read_locations() {
    std::unordered_map<uint64_t, std::string_view> modules;
    for (const std::string_view part : message_.parts(pprof::Profile::mapping)) {
      HP_TRY(const auto path, text(Message(part), pprof::Mapping::filename));
      modules[Message(part).number(pprof::Mapping::id)] = base_name(path.substr(0, PATH_MAX));
    }
    for (const std::string_view part : message_.parts(pprof::Profile::function)) {
      const Message function(part);
      Function& known = functions_[function.number(pprof::Function::id)];
      HP_TRY(known.name, text(function, pprof::Function::name));
      HP_TRY(known.system_name, text(function, pprof::Function::system_name));
      HP_TRY(known.file, text(function, pprof::Function::filename));
    }
    for (const std::string_view part : message_.parts(pprof::Profile::location)) {
      const Message location(part);
      HP_TRY(locations_[location.number(pprof::Location::id)],
             frames_of(location, std::string(modules[location.number(pprof::Location::mapping_id)])));
    }
    return {};
  }

  // Leaf first: a location has several lines where functions were inlined.
  Result<std::vector<FrameId>> frames_of(const Message& location, const std::string& module) {
    std::vector<FrameId> frames;
    for (const std::string_view part : location.parts(pprof::Location::line)) {
      const uint64_t id = Message(part).number(pprof::Line::function_id);
      const auto found = functions_.find(id);
      if (found == functions_.end()) return fail("it refers to function {}, which it does not have", id);
      const auto& [name, system_name, file] = found->second;
      const uint64_t line = Message(part).number(pprof::Line::line);
      HP_TRY(frames.emplace_back(),
             profile_.add_frame({.function = std::string(name.empty() ? system_name : name),
                                 .module = module,
                                 .file = std::string(file),
                                 .line = line <= UINT32_MAX ? static_cast<uint32_t>(line) : 0,
                                 .raw_name = std::string(system_name)}));
    }
    if (frames.empty()) {
      const std::string address = fmt::format("{:#x}", location.number(pprof::Location::address));
      HP_TRY(frames.emplace_back(),
             profile_.add_frame({.function = address, .module = module, .kind = FrameKind::stripped}));
    }
    return frames;
  }

  Result<StackId> stack_of(const Message& sample) {
    const std::vector<uint64_t> ids = sample.numbers(pprof::Sample::location_id);
    StackId stack = kEmptyStack;
    size_t depth = 0;
    for (const uint64_t id : std::views::reverse(ids)) {
      const auto found = locations_.find(id);
      if (found == locations_.end())
        return fail("it refers to location {}, which the file does not have", id);
      for (const FrameId frame : std::views::reverse(found->second)) {
        HP_TRY(stack, profile_.add_callee(stack, frame, ++depth));
      }
    }
    return stack;
  }

  Result<LabelSetId> labels_of(const Message& sample) {
    std::vector<std::pair<std::string_view, std::string_view>> labels;
    for (const std::string_view part : sample.parts(pprof::Sample::label)) {
      HP_TRY(const auto key, text(Message(part), pprof::Label::key));
      HP_TRY(const auto value, text(Message(part), pprof::Label::str));
      if (!value.empty()) labels.emplace_back(key, value);
    }
    return profile_.add_labels(labels);
  }

  Result<> read_sample(const Message& message) {
    const std::vector<uint64_t> values = message.numbers(pprof::Sample::value);
    if (values.size() != column_count_)
      return fail("it has {} values for {} types", values.size(), column_count_);
    Sample sample{.time_ns = profile_.recording().start_ns};
    HP_TRY(sample.stack, stack_of(message));
    HP_TRY(sample.labels, labels_of(message));
    for (const pprof::Column& column : columns_) {
      const auto value = static_cast<int64_t>(values[column.index]);
      if (value < 0 || static_cast<int64_t>(values[column.count_index.value_or(column.index)]) < 0)
        return fail("its value is negative, as in a difference of two profiles; use hotprobe diff");
      if (value > kMaxQuantity / column.scale) return fail("its value is too large");
      sample.event = column.event;
      sample.weight = value * column.scale;
      sample.count = column.count(values);
      HP_CHECK(profile_.add_sample(sample));
    }
    return {};
  }

  struct Function {
    std::string_view name;
    std::string_view system_name;
    std::string_view file;
  };

  Message message_;
  ImportedProfile profile_;
  std::vector<std::string_view> strings_;
  std::vector<pprof::Column> columns_;
  size_t column_count_ = 0;
  std::unordered_map<uint64_t, Function> functions_;
  std::unordered_map<uint64_t, std::vector<FrameId>> locations_;
};

}  // namespace

Result<Recording> read_pprof(std::string_view bytes) {
  try {
    return PprofReader(bytes).read();
  } catch (const protozero::invalid_length_exception&) {
    return fail("one of its tables has a wrong length, or more than {} entries", format_count(kMaxEntries));
  } catch (const protozero::exception&) {
    return fail("its protobuf encoding is cut short or malformed");
  }
}

}  // namespace hotprobe::formats

#include "formats/speedscope_document.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "formats/imported.h"

namespace hotprobe::formats::speedscope {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxNesting = 64;

// Where a value stands. Whatever the format does not have is `elsewhere`, and is skipped.
enum class Place : uint8_t {
  elsewhere,
  file,
  file_name,
  exporter,
  shared,
  frames,
  frame,
  frame_name,
  frame_file,
  frame_line,
  profiles,
  profile,
  type,
  name,
  unit,
  start,
  samples,
  sample,
  sample_frame,
  weights,
  weight,
  events,
  event,
  event_type,
  event_at,
  event_frame,
};
enum class Shape : uint8_t { object, array, text, number, other };

struct Rule {
  Place parent = Place::elsewhere;
  std::string_view key;  // empty in an array
  Place place = Place::elsewhere;
  Shape shape = Shape::other;
};
constexpr Rule kFile{Place::elsewhere, "", Place::file, Shape::object};
constexpr Rule kElsewhere;
// The most frequent first.
constexpr auto kRules = std::to_array<Rule>({
    {Place::sample, "", Place::sample_frame, Shape::number},
    {Place::event, "type", Place::event_type, Shape::text},
    {Place::event, "at", Place::event_at, Shape::number},
    {Place::event, "frame", Place::event_frame, Shape::number},
    {Place::events, "", Place::event, Shape::object},
    {Place::samples, "", Place::sample, Shape::array},
    {Place::weights, "", Place::weight, Shape::number},
    {Place::frames, "", Place::frame, Shape::object},
    {Place::frame, "name", Place::frame_name, Shape::text},
    {Place::frame, "file", Place::frame_file, Shape::text},
    {Place::frame, "line", Place::frame_line, Shape::number},
    {Place::profiles, "", Place::profile, Shape::object},
    {Place::profile, "type", Place::type, Shape::text},
    {Place::profile, "name", Place::name, Shape::text},
    {Place::profile, "unit", Place::unit, Shape::text},
    {Place::profile, "startValue", Place::start, Shape::number},
    {Place::profile, "samples", Place::samples, Shape::array},
    {Place::profile, "weights", Place::weights, Shape::array},
    {Place::profile, "events", Place::events, Shape::array},
    {Place::file, "name", Place::file_name, Shape::text},
    {Place::file, "exporter", Place::exporter, Shape::text},
    {Place::file, "shared", Place::shared, Shape::object},
    {Place::shared, "frames", Place::frames, Shape::array},
    {Place::file, "profiles", Place::profiles, Shape::array},
});

std::optional<uint32_t> as_index(double value) {
  if (value < 0 || value >= UINT32_MAX || value != std::floor(value)) return std::nullopt;
  return static_cast<uint32_t>(value);
}

// Takes the values as they come. A tree of them would need 20 times the size of the file.
class Parser final : public nlohmann::json_sax<Json> {
 public:
  explicit Parser(std::string_view json) : json_(json) {}

  Result<Document> parse() && {
    Json::sax_parse(json_, this);
    HP_CHECK(status_);
    if (!has_frames_ || !has_profiles_)
      return fail("this is JSON, but not speedscope's: it lacks \"shared\" with \"frames\", or \"profiles\"");
    return std::move(document_);
  }

  bool null() override { return !rule().key.empty() || expect(Shape::other) != nullptr; }
  bool boolean(bool /*value*/) override { return expect(Shape::other) != nullptr; }
  bool binary(binary_t& /*value*/) override { return false; }
  bool number_integer(int64_t value) override { return number(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) override { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) override { return number(value); }
  bool start_object(size_t /*size*/) override { return open(Shape::object); }
  bool start_array(size_t /*size*/) override { return open(Shape::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    key_ = name;
    return true;
  }

  bool string(std::string& value) override {
    const Rule* found = expect(Shape::text);
    if (found == nullptr) return false;
    if (found->place == Place::event_type) {
      event().type = value == "O"   ? Event::Type::open
                     : value == "C" ? Event::Type::close
                                    : Event::Type::missing;
    } else if (std::string* text = text_at(found->place)) {
      *text = value;
      return spend(value.size());
    }
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    if (position > json_.size()) return keep(fail("the JSON is cut short"));
    return keep(fail("the JSON is malformed at offset {}, in line {}", position - 1,
                     std::ranges::count(json_.substr(0, position - 1), '\n') + 1));
  }

 private:
  Profile& profile() { return document_.profiles.back(); }
  Event& event() { return profile().events.back(); }

  bool keep(Result<> result) {
    if (!result) status_ = std::move(result);
    return status_.has_value();
  }
  bool spend(size_t bytes) { return keep(budget_.spend(bytes)); }

  const Rule& rule() const {
    if (open_.empty()) return kFile;
    const Rule& parent = *open_.back();
    const auto found = std::ranges::find_if(kRules, [&](const Rule& each) {
      return each.parent == parent.place && (parent.shape == Shape::array || each.key == key_);
    });
    return found == kRules.end() ? kElsewhere : *found;
  }

  // The rule for the next value; null if it has another shape.
  const Rule* expect(Shape shape) {
    const Rule& found = rule();
    if (found.place == Place::elsewhere || found.shape == shape) return &found;
    constexpr auto kShapes = std::to_array({"an object", "an array", "a text", "a number"});
    const std::string what = open_.empty()        ? "the file"
                             : !found.key.empty() ? fmt::format("\"{}\"", found.key)
                             : found.parent == Place::sample
                                 ? "a frame of a sample"
                                 : fmt::format("an item of \"{}\"", open_.back()->key);
    keep(fail("this JSON is not as speedscope has it: {} is not {}", what,
              kShapes[std::to_underlying(found.shape)]));
    return nullptr;
  }

  bool open(Shape shape) {
    const Rule* found = expect(shape);
    if (found == nullptr) return false;
    if (open_.size() == kMaxNesting) return keep(fail("the JSON is nested more than {} deep", kMaxNesting));
    open_.push_back(found);
    switch (found->place) {
      case Place::frames:
        return has_frames_ = true;
      case Place::profiles:
        return has_profiles_ = true;
      case Place::frame:
        return add(document_.frames, {});
      case Place::profile:
        return add(document_.profiles, {});
      case Place::event:
        return add(profile().events, {});
      case Place::sample:
        return add(profile().samples, profile::kEmptyStack);
      default:
        return true;
    }
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  // A vector that grows holds up to twice its items.
  template <typename Item>
  bool add(std::vector<Item>& items, Item item) {
    items.push_back(std::move(item));
    return spend(2 * sizeof(Item));
  }

  bool number(double value) {
    const Rule* found = expect(Shape::number);
    if (found == nullptr) return false;
    if (found->place == Place::sample_frame) return add_to_sample(value);
    if (found->place == Place::weight) return add(profile().weights, value);
    if (found->place == Place::event_at) event().at = value;
    if (found->place == Place::event_frame) event().frame = as_index(value);
    if (found->place == Place::start) profile().start = value;
    if (found->place == Place::frame_line) document_.frames.back().line = as_index(value).value_or(0);
    return true;
  }

  bool add_to_sample(double value) {
    const std::optional<uint32_t> frame = as_index(value);
    if (!frame) return keep(fail("a sample refers to frame {}, which the file does not have", value));
    const size_t known = document_.stacks.size();
    profile::StackId& stack = profile().samples.back();
    stack = stack_index_.intern(document_.stacks, profile::Stack{stack, *frame});
    return stack != known || spend(4 * sizeof(profile::Stack));
  }

  std::string* text_at(Place place) {
    switch (place) {
      case Place::file_name:
        return &document_.name;
      case Place::exporter:
        return &document_.exporter;
      case Place::frame_name:
        return &document_.frames.back().name;
      case Place::frame_file:
        return &document_.frames.back().file;
      case Place::type:
        return &profile().type;
      case Place::name:
        return &profile().name;
      case Place::unit:
        return &profile().unit;
      default:
        return nullptr;
    }
  }

  std::string_view json_;
  Document document_;
  profile::StackIndex stack_index_;
  ImportBudget budget_;
  std::vector<const Rule*> open_;
  std::string key_;
  bool has_frames_ = false;
  bool has_profiles_ = false;
  Result<> status_;
};

}  // namespace

Result<Document> parse(std::string_view json) {
  return Parser(json).parse();
}

}  // namespace hotprobe::formats::speedscope

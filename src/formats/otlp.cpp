#include "formats/otlp.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <span>
#include <unordered_map>

#include "base/text.h"
#include "formats/gzip.h"
#include "formats/pyroscope_limits.h"
#include "profile/units.h"

namespace hotprobe::formats {
namespace {

using namespace profile;
using protozero::pbf_writer;
using Tag = protozero::pbf_tag_type;
using SampleSpan = std::span<const Sample* const>;

// Pyroscope makes a pprof of each event, with its own copy of the names, and that is up to a third larger.
constexpr size_t kMaxRequestBytes = pyroscope_limits::kRequestBytes * 3 / 4;
// It makes labels of all attributes, and adds four of its own.
constexpr size_t kMaxSampleAttributes = 7;
constexpr size_t kMaxResourceAttributes = pyroscope_limits::kLabels - 4 - kMaxSampleAttributes;
constexpr size_t kMaxErrorBytes = 400;

// clang-format off
enum Field : Tag {
  kRequestResourceProfiles = 1, kRequestDictionary = 2,
  kResource = 1, kScopeProfiles = 2, kResourceAttributes = 1,
  kScope = 1, kScopeProfile = 2, kScopeName = 1,
  kMappingTable = 1, kLocationTable = 2, kFunctionTable = 3, kLinkTable = 4, kStringTable = 5,
  kAttributeTable = 6, kStackTable = 7,
  kProfileSampleType = 1, kProfileSamples = 2, kProfileTime = 3, kProfileDuration = 4,
  kProfilePeriodType = 5, kProfilePeriod = 6,
  kValueType = 1, kValueUnit = 2,
  kSampleStack = 1, kSampleAttributes = 2, kSampleLink = 3, kSampleValues = 4, kLinkTrace = 1, kLinkSpan = 2,
  kMappingFile = 4, kStackLocations = 1,
  kLocationMapping = 1, kLocationLines = 3, kLocationAttributes = 4, kLineFunction = 1, kLineNumber = 2,
  kFunctionName = 1, kFunctionSystemName = 2, kFunctionFile = 3,
  kKey = 1, kValue = 2, kAnyString = 1, kAnyInteger = 3,
  kResponsePartial = 1, kPartialRejected = 1, kPartialMessage = 2, kStatusMessage = 2,
};
// clang-format on

template <typename Write>
std::string message(Write write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

// A zero is left out, so that equal messages have equal bytes.
void add_number(pbf_writer& writer, Tag tag, int64_t value) {
  if (value != 0) writer.add_int64(tag, value);
}

std::string any_value(const std::string& text) {
  return message(
      [&](pbf_writer& value) { value.add_string(kAnyString, pyroscope_limits::label_value(text)); });
}
std::string any_value(int64_t number) {
  return message([&](pbf_writer& value) { value.add_int64(kAnyInteger, number); });
}

// One table of the dictionary. No entry may come twice, and the first is the zero value.
class Table {
 public:
  explicit Table(Tag tag) : tag_(tag) { index_of(""); }
  int32_t index_of(std::string entry) {
    const auto [place, added] = indexes_.try_emplace(std::move(entry), static_cast<int32_t>(entries_.size()));
    if (added) entries_.push_back(&place->first);
    return place->second;
  }
  void write(pbf_writer& dictionary) const {
    for (const std::string* entry : entries_) dictionary.add_bytes(tag_, *entry);
  }

 private:
  Tag tag_;
  std::unordered_map<std::string, int32_t> indexes_;
  std::vector<const std::string*> entries_;
};

// The names of OpenTelemetry's semantic conventions, where there is one.
std::string attribute_name(const std::string& label, const Labels& labels) {
  static const Labels names{{"namespace", "k8s.namespace.name"},
                            {"pod", "k8s.pod.name"},
                            {"node", "k8s.node.name"},
                            {"version", "service.version"},
                            {kMethodLabel, "http.request.method"},
                            {kPathLabel, "http.route"},
                            {kQueryLabel, "db.query.text"}};
  if (const auto name = names.find(label); name != names.end()) return name->second;
  if (label == "container") return labels.contains("pod") ? "k8s.container.name" : "container.name";
  if (label == "workload" && labels.contains("workload_kind"))
    return fmt::format("k8s.{}.name", to_lower(labels.at("workload_kind")));
  return pyroscope_limits::label_name(label.starts_with("label.") ? "k8s.pod." + label : label, true);
}

std::string resource_of(const Recording& recording, std::string_view service, const Labels& labels) {
  std::map<std::string, std::string> attributes{{"service.name", any_value(std::string(service))}};
  if (!recording.processes.empty()) {
    const Process& process = recording.processes.front();
    attributes.emplace("process.pid", any_value(int64_t{process.pid}));
    attributes.emplace("process.runtime.name", any_value(process.runtime));
    attributes.emplace("process.runtime.version", any_value(process.version));
    for (const auto& [label, name] :
         {std::pair("host", "host.name"), {"container", "container.id"}, {"pod_uid", "k8s.pod.uid"}}) {
      if (process.labels.contains(label)) attributes.emplace(name, any_value(process.labels.at(label)));
    }
  }
  // Before version 2, Pyroscope refuses two names that differ only in dots and underscores.
  std::set<std::string> taken;
  for (const auto& [name, value] : attributes) taken.insert(pyroscope_limits::label_name(name));
  for (const bool of_pod : {false, true}) {
    for (const auto& [name, value] : labels) {
      const std::string key = attribute_name(name, labels);
      if (name.starts_with("label.") == of_pod && attributes.size() < kMaxResourceAttributes &&
          taken.insert(pyroscope_limits::label_name(key)).second)
        attributes.emplace(key, any_value(value));
    }
  }
  return message([&](pbf_writer& resource) {
    for (const auto& [name, value] : attributes) {
      pbf_writer attribute(resource, kResourceAttributes);
      attribute.add_string(kKey, name);
      attribute.add_message(kValue, value);
    }
  });
}

// OpenTelemetry names a runtime's frames as we name the runtime.
std::string frame_type(FrameKind kind, const Recording& recording) {
  if (kind == FrameKind::kernel) return "kernel";
  const bool is_of_runtime = kind == FrameKind::script || kind == FrameKind::managed ||
                             kind == FrameKind::dynamic || kind == FrameKind::stub;
  return is_of_runtime && !recording.processes.empty() ? recording.processes.front().runtime : "native";
}

std::string bytes_of_id(std::string_view hex) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2))
    bytes += static_cast<char>(parse_number<uint8_t>(hex.substr(0, 2), 16).value_or(0));
  return bytes;
}

class Encoder {
 public:
  explicit Encoder(const Recording& recording)
      : recording_(recording),
        frame_places_(recording.frames.size()),
        stack_places_(recording.stacks.size()) {}

  std::string encode(SampleSpan samples, const std::string& resource) {
    return message([&](pbf_writer& request) {
      pbf_writer resource_profiles(request, kRequestResourceProfiles);
      resource_profiles.add_message(kResource, resource);
      pbf_writer scope(resource_profiles, kScopeProfiles);
      scope.add_message(kScope, message([](pbf_writer& name) { name.add_string(kScopeName, "hotprobe"); }));
      for (const Event event : recording_.events) add_profile(scope, samples, event);
      scope.commit();
      resource_profiles.commit();
      pbf_writer dictionary(request, kRequestDictionary);
      for (const Table* table :
           {&mappings_, &locations_, &functions_, &links_, &strings_, &attributes_, &stacks_})
        table->write(dictionary);
    });
  }

  // Of what encode() has given.
  bool fits_pyroscope(size_t bytes) const {
    return bytes * profiles_ <= kMaxRequestBytes && most_samples_ <= pyroscope_limits::kSamples;
  }

 private:
  void add_profile(pbf_writer& scope, SampleSpan samples, Event event) {
    // Samples with one stack and one set of attributes are to be one. Pyroscope refuses a list of values with
    // their times, so it has their sum.
    std::map<std::tuple<int32_t, std::vector<int32_t>, int32_t>, int64_t> groups;
    const int64_t duration_ns = std::max<int64_t>(1, recording_.end_ns - recording_.start_ns);
    std::vector<int64_t> weights;
    for (const Sample* sample : samples) {
      if (sample->event != event) continue;
      groups[{stack_index(sample->stack), attributes_of(*sample), link_index(sample->context)}] +=
          sample->weight;
      weights.push_back(sample->weight / std::max<int64_t>(sample->count, 1));
    }
    if (groups.empty()) return;
    const auto median = weights.begin() + std::ssize(weights) / 2;
    std::ranges::nth_element(weights, median);
    const int64_t period = std::max<int64_t>(*median, 1);

    const auto value_type = [&](std::string_view name, std::string_view unit) {
      return message([&](pbf_writer& value) {
        add_number(value, kValueType, strings_.index_of(std::string(name)));
        add_number(value, kValueUnit, strings_.index_of(std::string(unit)));
      });
    };
    const std::string_view unit = to_string(unit_of(recording_, event));
    const std::string type = value_type(to_string(event), unit);
    // Only as a count of periods does it become Pyroscope's process_cpu. What rounding takes goes to the
    // next.
    const bool counts_periods = event == Event::cpu && unit == "nanoseconds";
    int64_t rest = period / 2;
    pbf_writer profile(scope, kScopeProfile);
    profile.add_message(kProfileSampleType, counts_periods ? value_type("samples", "count") : type);
    for (const auto& [identity, sum] : groups) {
      const int64_t value = counts_periods ? (rest += sum) / period : sum;
      rest %= period;
      if (value == 0) continue;
      pbf_writer sample(profile, kProfileSamples);
      const auto& [stack, attributes, link] = identity;
      add_number(sample, kSampleStack, stack);
      sample.add_packed_int32(kSampleAttributes, attributes.begin(), attributes.end());
      add_number(sample, kSampleLink, link);
      sample.add_packed_int64(kSampleValues, &value, &value + 1);
    }
    profile.add_fixed64(kProfileTime, recording_.start_ns);
    profile.add_uint64(kProfileDuration, duration_ns);
    profile.add_message(kProfilePeriodType, type);
    add_number(profile, kProfilePeriod, period);
    most_samples_ = std::max(most_samples_, groups.size());
    ++profiles_;
  }

  int32_t attribute(const std::string& key, const std::string& value) {
    return attributes_.index_of(message([&](pbf_writer& entry) {
      add_number(entry, kKey, strings_.index_of(key));
      entry.add_message(kValue, value);
    }));
  }

  // Thread ids, and paths that are no routes, are left out: Pyroscope would make a series of each.
  std::vector<int32_t> attributes_of(const Sample& sample) {
    std::map<std::string, std::string> values;
    if (sample.thread != kNoThread && !recording_.threads[sample.thread].name.empty())
      values["thread.name"] = any_value(recording_.threads[sample.thread].name);
    const Labels& labels = recording_.label_sets[sample.labels];
    for (const auto& [name, value] : labels) {
      const bool is_left_out = name == kHolderLabel || name == kRoutedLabel ||
                               (name == kPathLabel && !labels.contains(kRoutedLabel));
      if (!is_left_out && values.size() < kMaxSampleAttributes)
        values.emplace(attribute_name(name, labels), any_value(value));
    }
    std::vector<int32_t> indexes;
    indexes.reserve(values.size());
    for (const auto& [key, value] : values) indexes.push_back(attribute(key, value));
    return indexes;
  }

  int32_t link_index(ContextId context) {
    const Context& request = recording_.outermost(context);
    const std::string trace = bytes_of_id(request.trace_id), span = bytes_of_id(request.span_id);
    if (trace.size() != 16 || span.size() != 8) return 0;
    return links_.index_of(message([&](pbf_writer& link) {
      link.add_bytes(kLinkTrace, trace);
      link.add_bytes(kLinkSpan, span);
    }));
  }

  int32_t stack_index(StackId id) {
    if (id == kEmptyStack || stack_places_[id] != 0) return stack_places_[id];
    std::vector<int32_t> leaf_first;
    for (StackId at = id; at != kEmptyStack; at = recording_.stacks[at].caller) {
      if (leaf_first.size() == pyroscope_limits::kDepth) {
        leaf_first.back() =
            location_index({.function = std::string(kTruncatedName), .kind = FrameKind::synthetic});
        break;
      }
      const FrameId frame = recording_.stacks[at].frame;
      if (frame_places_[frame] == 0) frame_places_[frame] = location_index(recording_.frames[frame]);
      leaf_first.push_back(frame_places_[frame]);
    }
    return stack_places_[id] = stacks_.index_of(message([&](pbf_writer& stack) {
      stack.add_packed_int32(kStackLocations, leaf_first.begin(), leaf_first.end());
    }));
  }

  int32_t location_index(const Frame& frame) {
    const int32_t mapping = mappings_.index_of(message(
        [&](pbf_writer& entry) { add_number(entry, kMappingFile, strings_.index_of(frame.module)); }));
    const int32_t function = functions_.index_of(message([&](pbf_writer& entry) {
      add_number(entry, kFunctionName, strings_.index_of(frame.name()));
      add_number(entry, kFunctionSystemName, strings_.index_of(frame.raw_name));
      add_number(entry, kFunctionFile, strings_.index_of(frame.file));
    }));
    const int32_t type = attribute("profile.frame.type", any_value(frame_type(frame.kind, recording_)));
    return locations_.index_of(message([&](pbf_writer& location) {
      add_number(location, kLocationMapping, mapping);
      location.add_message(kLocationLines, message([&](pbf_writer& line) {
                             add_number(line, kLineFunction, function);
                             add_number(line, kLineNumber, frame.line);
                           }));
      location.add_packed_int32(kLocationAttributes, &type, &type + 1);
    }));
  }

  const Recording& recording_;
  std::vector<int32_t> frame_places_;
  std::vector<int32_t> stack_places_;
  size_t profiles_ = 0;
  size_t most_samples_ = 0;
  Table mappings_{kMappingTable};
  Table locations_{kLocationTable};
  Table functions_{kFunctionTable};
  Table links_{kLinkTable};
  Table strings_{kStringTable};
  Table attributes_{kAttributeTable};
  Table stacks_{kStackTable};
};

Result<> add_requests(const Recording& recording, SampleSpan samples, const std::string& resource,
                      std::vector<std::string>& requests) {
  Encoder encoder(recording);
  if (const std::string request = encoder.encode(samples, resource); encoder.fits_pyroscope(request.size())) {
    HP_TRY(std::string packed, gzip(request));
    requests.push_back(std::move(packed));
    return {};
  }
  if (samples.size() == 1) return fail("one stack is larger than {}", format_bytes(kMaxRequestBytes));
  HP_CHECK(add_requests(recording, samples.first(samples.size() / 2), resource, requests));
  return add_requests(recording, samples.subspan(samples.size() / 2), resource, requests);
}

// The last field of that number; nothing if there is none, or the bytes are no message.
template <typename Value>
std::optional<Value> field_of(std::string_view bytes, Tag tag) {
  constexpr bool kIsText = std::is_same_v<Value, std::string>;
  std::optional<Value> found;
  try {
    protozero::pbf_reader reader(bytes.data(), bytes.size());
    while (reader.next(
        tag, kIsText ? protozero::pbf_wire_type::length_delimited : protozero::pbf_wire_type::varint)) {
      if constexpr (kIsText) {
        found = reader.get_bytes();
      } else {
        found = reader.get_int64();
      }
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return found;
}

}  // namespace

Result<std::vector<std::string>> encode_otlp(const Recording& recording, std::string_view service,
                                             const Labels& labels) {
  std::vector<const Sample*> samples;
  samples.reserve(recording.samples.size());
  for (const Sample& sample : recording.samples) samples.push_back(&sample);
  std::vector<std::string> requests;
  if (!samples.empty())
    HP_CHECK(add_requests(recording, samples, resource_of(recording, service, labels), requests));
  return requests;
}

std::optional<std::string> otlp_rejection(std::string_view response) {
  const std::string partial = field_of<std::string>(response, kResponsePartial).value_or("");
  const int64_t rejected = field_of<int64_t>(partial, kPartialRejected).value_or(0);
  if (rejected <= 0) return std::nullopt;
  return fmt::format(
      "it rejected {} of the profiles: {}", rejected,
      valid_utf8(field_of<std::string>(partial, kPartialMessage).value_or("").substr(0, kMaxErrorBytes)));
}

std::string otlp_error(std::string_view response) {
  const std::string text = field_of<std::string>(response, kStatusMessage).value_or(std::string(response));
  return valid_utf8(trim(text).substr(0, kMaxErrorBytes));
}

}  // namespace hotprobe::formats

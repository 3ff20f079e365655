#include "formats/pyroscope.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <span>

#include "base/file.h"
#include "base/text.h"
#include "formats/gzip.h"
#include "formats/pprof.h"
#include "formats/pyroscope_limits.h"
#include "profile/interning.h"

namespace hotprobe::formats {
namespace {

using namespace profile;
using protozero::pbf_writer;

namespace limits = pyroscope_limits;

// It adds some labels of its own.
constexpr size_t kSpareLabels = 2;

enum PushField : protozero::pbf_tag_type {
  kRequestSeries = 1,
  kSeriesLabels = 1,
  kSeriesSamples = 2,
  kLabelName = 1,
  kLabelValue = 2,
  kSampleProfile = 1,
  kSampleId = 2,
};

Labels series_labels(Event event, std::string_view service, const Labels& labels) {
  // Without __delta__, it takes some kinds of profile for running totals.
  Labels series{{"__name__", event == Event::cpu ? "process_cpu" : std::string(to_string(event))},
                {"__delta__", "false"},
                {"service_name", limits::label_value(service)}};
  for (const auto& [name, value] : labels) {
    if (!value.empty() && series.size() < limits::kLabels - kSpareLabels)
      series.emplace(limits::label_name(name), limits::label_value(value));
  }
  return series;
}

// Threads and request paths are left out, because Pyroscope makes a series of each label of a sample.
// It keeps span ids apart from those.
std::vector<Sample> totals_by_stack(const Recording& recording, Event event) {
  std::map<std::pair<StackId, std::string_view>, Sample> totals;
  for (const Sample& sample : recording.samples) {
    if (sample.event != event) continue;
    const Context& request = recording.outermost(sample.context);
    const ContextId context = request.trace_id.empty() ? kNoContext : sample.context;
    Sample& total =
        totals
            .try_emplace({sample.stack, recording.outermost(context).span_id},
                         Sample{.stack = sample.stack, .count = 0, .event = event, .context = context})
            .first->second;
    total.weight += sample.weight;
    total.count += sample.count;
  }
  std::vector<Sample> samples;
  samples.reserve(totals.size());
  for (const auto& [stack, total] : totals) samples.push_back(total);
  return samples;
}

Recording part_of(const Recording& whole, std::span<const Sample> samples) {
  Recording part{.start_ns = whole.start_ns,
                 .end_ns = whole.end_ns,
                 .engine = whole.engine,
                 .events = {samples.front().event}};
  FrameIndex frame_index;
  StackIndex stack_index;
  std::vector<std::optional<FrameId>> places(whole.frames.size());
  part.samples.reserve(samples.size());
  for (Sample sample : samples) {
    std::vector<FrameId> frames = whole.frames_of(sample.stack);
    const bool is_cut = frames.size() > limits::kDepth;
    if (is_cut) frames.erase(frames.begin(), frames.end() - limits::kDepth);
    for (FrameId& frame : frames) {
      if (!places[frame]) places[frame] = frame_index.intern(part.frames, whole.frames[frame]);
      frame = *places[frame];
    }
    if (is_cut)
      frames.front() = frame_index.intern(
          part.frames, {.function = std::string(kTruncatedName), .kind = FrameKind::synthetic});
    sample.stack = stack_index.intern(part.stacks, frames);
    if (sample.context != kNoContext) {
      part.contexts.push_back({.span_id = whole.outermost(sample.context).span_id});
      sample.context = part.contexts.size() - 1;
    }
    part.samples.push_back(sample);
  }
  return part;
}

std::string request_of(const Labels& labels, const std::string& pprof) {
  std::string bytes;
  pbf_writer request(bytes);
  pbf_writer series(request, kRequestSeries);
  for (const auto& [name, value] : labels) {
    pbf_writer label(series, kSeriesLabels);
    label.add_string(kLabelName, name);
    label.add_string(kLabelValue, value);
  }
  pbf_writer sample(series, kSeriesSamples);
  sample.add_bytes(kSampleProfile, pprof);
  sample.add_string(kSampleId, fmt::format("{}-{}-4{}-8{}-{}", random_hex(8), random_hex(4), random_hex(3),
                                           random_hex(3), random_hex(12)));
  sample.commit();
  series.commit();
  return bytes;
}

Result<> add_push_requests(const Recording& whole, std::span<const Sample> samples, const Labels& labels,
                           std::vector<std::string>& requests) {
  if (samples.size() <= limits::kSamples) {
    std::string pprof;
    HP_CHECK(write_pprof(part_of(whole, samples), std::nullopt, [&](std::string_view bytes) {
      pprof += bytes;
      return Result<>();
    }));
    if (gunzip(pprof, limits::kRequestBytes)) {
      requests.push_back(request_of(labels, pprof));
      return {};
    }
    if (samples.size() == 1)
      return fail("one stack is larger than Pyroscope's {}", format_bytes(limits::kRequestBytes));
  }
  HP_CHECK(add_push_requests(whole, samples.first(samples.size() / 2), labels, requests));
  return add_push_requests(whole, samples.subspan(samples.size() / 2), labels, requests);
}

}  // namespace

Result<std::vector<std::string>> encode_pyroscope(const Recording& recording, std::string_view service,
                                                  const Labels& labels) {
  std::vector<std::string> requests;
  for (const Event event : recording.events) {
    const std::vector<Sample> samples = totals_by_stack(recording, event);
    if (!samples.empty())
      HP_CHECK(add_push_requests(recording, samples, series_labels(event, service, labels), requests));
  }
  return requests;
}

}  // namespace hotprobe::formats

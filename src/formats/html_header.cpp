// The JSON part of the viewer's data. Its keys are those of web/src/data/model.ts.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/activity.h"
#include "analysis/diff.h"
#include "analysis/quality.h"
#include "analysis/summary.h"
#include "base/clock.h"
#include "formats/html_answers.h"
#include "profile/calls.h"
#include "profile/marks.h"
#include "profile/request_spans.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;
using Json = nlohmann::json;

namespace {

constexpr int kVersion = 2;

template <typename Item, typename Convert>
Json array_of(const std::vector<Item>& items, const Convert& convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

int64_t thread_number(ThreadIndex thread) {
  return thread == kNoThread ? -1 : int64_t{thread};
}

using MethodIds = std::map<std::pair<std::string, std::string>, size_t>;  // by name and module

MethodIds add_frames(Json& header, const analysis::CallTree& tree, bool by_module) {
  const std::vector<Frame>& frames = tree.frames();
  Json& methods = header["methods"] = Json::array();
  Json& files = header["files"] = Json::array();
  MethodIds method_ids;
  std::map<std::string_view, size_t> file_ids;
  const auto method_id = [&](const Frame& frame) {
    const auto [entry, added] =
        method_ids.try_emplace({frame.name(), by_module ? frame.module : ""}, methods.size());
    if (added) {
      const bool has_source = frame.kind == FrameKind::managed || frame.kind == FrameKind::script;
      methods.push_back({{"name", entry->first.first},
                         {"function", frame.function},
                         {"module", frame.module},
                         {"kind", to_string(frame.kind)},
                         {"framework", has_source && !analysis::is_user_frame(frame, tree.rules())}});
    }
    return entry->second;
  };
  const auto file_id = [&](const Frame& frame) {
    const auto [entry, added] = file_ids.try_emplace(frame.file, files.size());
    if (added) files.push_back(frame.file);
    return entry->second;
  };
  Json& columns = header["frames"];
  columns["method"] = array_of(frames, method_id);
  columns["file"] = array_of(frames, file_id);
  columns["line"] = array_of(frames, [](const Frame& frame) { return frame.line; });
  return method_ids;
}

std::string labels_text(const Labels& labels) {
  std::string text;
  for (const auto& [name, value] : labels)
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", name, value);
  return text;
}

void add_timeline(Json& out, const Recording& recording) {
  const int64_t origin = recording.start_ns;
  out["threads"] = array_of(recording.threads, [&](const Thread& thread) {
    return Json{{"osId", thread.os_id},
                {"name", thread.name},
                {"start", thread.start_ns - origin},
                {"end", thread.end_ns - origin},
                {"startExact", thread.start_exact},
                {"endExact", thread.end_exact},
                {"ended", thread.ended}};
  });
  std::vector<Span> spans = recording.spans;
  // The page has a lane for each name, and these have too many.
  std::erase_if(spans,
                [&](const Span& span) { return is_request_or_query(recording.label_sets[span.attributes]); });
  // These have a view of their own.
  std::erase_if(spans,
                [](const Span& span) { return span.name == kAwaitSearchSpan || span.name == kAwaitSpan; });
  out["spans"] = array_of(spans, [&](const Span& span) {
    Json item{{"thread", thread_number(span.thread)},
              {"start", span.start_ns - origin},
              {"end", span.end_ns - origin},
              {"name", span.name},
              {"detail", labels_text(recording.label_sets[span.attributes])}};
    const Labels& attributes = recording.label_sets[span.attributes];
    const bool is_call =
        holds_calls(recording) && span.thread != kNoThread && !attributes.contains(kActivity);
    if (!attributes.empty() && !is_call) item["attributes"] = attributes;
    return item;
  });
  out["losses"] = array_of(recording.losses, [&](const Loss& loss) {
    return Json{{"start", loss.start_ns - origin},
                {"end", loss.end_ns - origin},
                {"reason", loss.reason},
                {"count", loss.count}};
  });
}

// Those that were asked for and those that gave samples, in the order of the enum.
std::set<Event> events_of(const HtmlProfile& profile) {
  const std::vector<Event>& asked = profile.subject->recording->events;
  std::set<Event> events(asked.begin(), asked.end());
  for (const HtmlSeries& series : profile.series) events.insert(series.event);
  return events;
}

Json profile_json(const HtmlProfile& profile) {
  const Recording& recording = *profile.subject->recording;
  const analysis::Quality quality = analysis::quality_of(recording);
  Json out{{"label", profile.subject->label},
           {"startUnixMs", recording.start_ns / kMillisecond},
           {"duration", recording.end_ns - recording.start_ns},
           {"timed", profile.timed},
           {"engine", recording.engine},
           {"events", Json::array()},
           {"units", Json::object()},
           {"notes", recording.note_texts()},
           {"endpoints", profile.endpoints},
           {"partialReason", recording.partial_reason},
           {"qualityLine", analysis::quality_line(quality, recording)},
           {"emptyReason", quality.samples == 0 ? analysis::why_empty(quality, recording) : ""}};
  for (const Event event : events_of(profile)) {
    out["events"].push_back(to_string(event));
    out["units"][std::string(to_string(event))] = to_string(unit_of(recording, event));
  }
  out["processes"] = array_of(recording.processes, [](const Process& process) {
    return Json{{"pid", process.pid},         {"nsPid", process.ns_pid},    {"command", process.command},
                {"runtime", process.runtime}, {"version", process.version}, {"labels", process.labels}};
  });
  add_answers(out, profile);
  out["series"] = array_of(profile.series, [](const HtmlSeries& series) {
    return Json{{"event", to_string(series.event)},
                {"thread", thread_number(series.thread)},
                {"length", series.length},
                {"timeUnit", series.time_unit_ns()}};
  });
  add_timeline(out, recording);
  return out;
}

bool names_modules(const HtmlProfile& profile) {
  return std::ranges::any_of(profile.subject->recording->frames,
                             [](const Frame& frame) { return !frame.module.empty(); });
}

Json scale_json(const analysis::Diff& diff, const MethodIds& method_ids, bool by_module) {
  std::vector<double> self(method_ids.size(), diff.overall.limit), total = self;
  for (const analysis::MethodDiff& row : diff.rows) {
    const auto found = method_ids.find({row.frame.name(), by_module ? row.frame.module : ""});
    if (found == method_ids.end()) continue;
    self[found->second] = row.self.limit;
    total[found->second] = row.total.limit;
  }
  return {{"factor", diff.scaling.factor},
          {"driftedFactor", diff.scaling.drifted_factor},
          {"sampleRatio", diff.scaling.sample_ratio},
          {"leastChange", analysis::kLeastChange},
          {"limits", {{"self", self}, {"total", total}}},
          {"overallLimit", diff.overall.limit},
          {"requests", diff.requests[1]},
          {"hasUnit", diff.has_unit},
          {"withoutIdle", diff.without_idle},
          {"basis", analysis::describe_basis(diff)},
          {"smallestChange", analysis::describe_smallest_change(diff)}};
}

// For each event that both sides looked for.
Json scales_json(const HtmlProfile& before, const HtmlProfile& after, analysis::FrameRules rules,
                 const MethodIds& method_ids, bool by_module) {
  const analysis::Comparand earlier(rules, *before.subject->recording),
      later(rules, *after.subject->recording);
  Json scales = Json::object();
  for (const Event event : events_of(after)) {
    const auto basis = analysis::choose_basis(earlier.facts(), later.facts(), event, after.subject->wish);
    if (!basis || !events_of(before).contains(event)) continue;
    scales[std::string(to_string(event))] =
        scale_json(analysis::diff(earlier, later, event, *basis), method_ids, by_module);
  }
  return scales;
}

}  // namespace

std::string html_header(const analysis::CallTree& tree, size_t leaf_count,
                        std::span<const HtmlProfile> profiles, std::optional<Event> first_event) {
  Json header{{"version", kVersion},
              {"stackCount", tree.nodes().size()},
              {"leafCount", leaf_count},
              {"scales", Json::object()}};
  if (first_event) header["firstEvent"] = to_string(*first_event);
  // As in analysis::diff: folded stacks name no modules, and must still match a recording.
  const bool by_module = std::ranges::all_of(profiles, names_modules);
  const MethodIds method_ids = add_frames(header, tree, by_module);
  if (profiles.size() == 2)
    header["scales"] = scales_json(profiles[1], profiles[0], tree.rules(), method_ids, by_module);
  for (const HtmlProfile& profile : profiles) header["profiles"].push_back(profile_json(profile));
  return header.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace hotprobe::formats

#include "server/query_routes.h"

#include <algorithm>
#include <cctype>
#include <tuple>

#include "analysis/endpoints.h"
#include "analysis/excerpt.h"
#include "base/text.h"
#include "formats/folded.h"
#include "formats/html_payload.h"
#include "formats/pprof.h"
#include "formats/speedscope.h"
#include "profile/file_format.h"
#include "server/chart_parts.h"
#include "server/footprint.h"
#include "server/json_answers.h"
#include "server/replica_findings.h"

namespace hotprobe::server {

using namespace profile;

namespace {

constexpr size_t kMaxAnswerBytes = 256 << 20;

// Everything but JSON and folded text is a download: a page of the report must not run in our origin.
Outcome<net::Response> file_response(Result<std::string> body, const std::string& service,
                                     const std::string& format) {
  if (!body) {
    const bool names_its_limit = body.error().error_number == E2BIG || body.error().error_number == ENOBUFS;
    return from_store<net::Response>(names_its_limit ? Failure(body.error())
                                                     : too_costly(body.error().message));
  }
  if (format == "json") return json_response(std::move(*body));
  if (format == "folded")
    return net::Response{200, {{"Content-Type", "text/plain; charset=utf-8"}}, std::move(*body)};
  std::string name = service.substr(0, 64);
  std::ranges::replace_if(name, [](uint8_t c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  name += format == "speedscope" ? ".speedscope.json" : "." + format;
  return net::Response{200,
                       {{"Content-Type", "application/octet-stream"},
                        {"Content-Disposition", fmt::format("attachment; filename=\"{}\"", name)}},
                       std::move(*body)};
}

// cpu if both have it, else the first that both have.
std::optional<Event> first_shared_event(const Sums& a, const Sums& b) {
  for (size_t event = 0; event < kEventCount; ++event) {
    if (a.weights[event] > 0 && b.weights[event] > 0) return static_cast<Event>(event);
  }
  return std::nullopt;
}

std::vector<uint32_t> depths_of(const Recording& recording) {
  std::vector<uint32_t> depths(recording.stacks.size());
  for (StackId id = 1; id < depths.size(); ++id) depths[id] = depths[recording.stacks[id].caller] + 1;
  return depths;
}

// A table of methods follows each stack to its root, and cannot be interrupted.
Result<> check_time_for_methods(std::initializer_list<const Recording*> recordings,
                                const QueryLimits& limits) {
  constexpr uint64_t kNsForFrame = 5;
  uint64_t frames = 0;
  for (const Recording* recording : recordings) {
    const std::vector<uint32_t> depths = depths_of(*recording);
    for (const Sample& sample : recording->samples) frames += depths[sample.stack];
  }
  QueryLimits rest = limits;
  rest.deadline =
      Deadline::after(limits.deadline.remaining_ns() - static_cast<int64_t>(frames * kNsForFrame));
  return rest.check_time();
}

// pprof spells out the whole stack of each row, and is built in memory before it is packed.
uint64_t bytes_for_pprof(const Recording& recording) {
  constexpr uint64_t kBytesOfLocation = 6;
  const std::vector<uint32_t> depths = depths_of(recording);
  std::vector<std::tuple<StackId, ThreadIndex, LabelSetId>> rows;
  rows.reserve(recording.samples.size());
  for (const Sample& sample : recording.samples)
    rows.emplace_back(sample.stack, sample.thread, sample.labels);
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  uint64_t locations = 0;
  for (const auto& row : rows) locations += depths[std::get<0>(row)];
  return locations * kBytesOfLocation;
}

// The viewer's data describes each frame at more length than any other format.
uint64_t bytes_for_viewer(const Recording& recording) {
  constexpr uint64_t kBytesOfFrame = 1400;
  return recording.frames.size() * kBytesOfFrame;
}

Result<std::string> write_profile(const formats::HtmlSubject& subject, const Merged& merged,
                                  const std::string& format, std::optional<Event> event,
                                  const Queries& queries) {
  const Recording& recording = merged.recording;
  const QueryLimits& limits = queries.limits();
  const analysis::FrameRules rules = queries.frame_rules();
  if (format == "json") HP_CHECK(check_time_for_methods({&recording}, limits));
  if (format == "json")
    return profile_json(subject.label, merged, rules,
                        event.value_or(first_shared_event(merged.sums, merged.sums).value_or(Event::cpu)));
  if (format == "hotprobe") return encode_file(recording);
  if (format == "html" || format == "view") HP_CHECK(limits.spend(bytes_for_viewer(recording)));
  if (format == "html") return formats::to_html(subject, rules, event);
  if (format == "view") return formats::html_payload({&subject, 1}, rules, event);

  if (format == "pprof") HP_CHECK(limits.spend(bytes_for_pprof(recording)));
  std::string out;
  const formats::Sink sink = [&](std::string_view bytes) -> Result<> {
    if (out.size() + bytes.size() > kMaxAnswerBytes)
      return fail("the answer is larger than {}", format_bytes(kMaxAnswerBytes));
    HP_CHECK(limits.spend(2 * bytes.size()));  // it is copied as it grows
    out += bytes;
    return {};
  };
  const auto write = format == "folded"  ? formats::write_folded
                     : format == "pprof" ? formats::write_pprof
                                         : formats::write_speedscope;
  HP_CHECK(write(recording, event, sink));
  return out;
}

// Names a side of a comparison by what sets it apart.
std::string title_of(const Selector& side, const Selector& other, const Recording& recording) {
  std::string title = *side.service;
  for (const auto& [name, value] : side.labels) {
    if (!other.labels.contains(name) || other.labels.at(name) != value)
      title += fmt::format(" {}={}", name, value);
  }
  if (side.from_s != other.from_s || side.to_s != other.to_s)
    title +=
        fmt::format(" from {} UTC", format_iso8601(recording.start_ns).replace(10, 1, " ").substr(0, 19));
  return title;
}

}  // namespace

net::Response json_response(std::string body) {
  return {200, {{"Content-Type", "application/json"}}, std::move(body)};
}

Outcome<net::Response> get_services(Parameters& parameters, Queries& queries) {
  HP_OBTAIN(const Selector selector, parameters.selector(false));
  HP_REQUIRE(parameters.finish());
  HP_OBTAIN(const ServiceList services, queries.services(selector));
  return json_response(services.json());
}

Outcome<net::Response> get_processes(Parameters& parameters, Queries& queries) {
  HP_OBTAIN(const Selector selector, parameters.selector(true));
  HP_REQUIRE(parameters.finish());
  HP_OBTAIN(const auto series, queries.series(selector));
  for (const Series& each : series) {
    const uint64_t bytes = sizeof(Series) + each.command.size() + bytes_in(each.labels);
    HP_REQUIRE(from_store(queries.limits().spend(kCopiesInAnswer * bytes)));
  }
  return json_response(processes_json(series));
}

Outcome<net::Response> get_chart(Parameters& parameters, Queries& queries) {
  HP_OBTAIN(const Selector selector, parameters.selector(true));
  HP_OBTAIN(const auto step, parameters.text("step"));
  HP_OBTAIN(const auto place, parameters.choice("place", {"start", "spread"}));
  HP_OBTAIN(const auto by, parameters.text("by"));
  HP_OBTAIN(const auto event, parameters.event());
  HP_REQUIRE(parameters.finish());
  const auto step_s = parse_number<int64_t>(step.value_or(""));
  if (step && (!step_s || *step_s < 1 || *step_s > kEndOfTimeS))
    return reject(400, "'step' must be a whole number of seconds, at least 1");
  HP_OBTAIN(const Chart chart,
            make_chart(queries, selector, {step_s, place == "spread", by.value_or(""), event}));
  return json_response(chart_json(chart));
}

Outcome<net::Response> get_ranking(Parameters& parameters, Queries& queries) {
  HP_OBTAIN(const Selector selector, parameters.selector(false));
  HP_REQUIRE(parameters.finish());
  HP_OBTAIN(const std::vector<Rank> ranks, rank_services(queries, selector));
  return json_response(ranking_json(ranks));
}

Outcome<net::Response> get_traces(Parameters& parameters, Queries& queries) {
  HP_OBTAIN(const auto service, parameters.text("service"));
  HP_OBTAIN(Selector selector, parameters.selector(false));
  HP_OBTAIN(const auto trace, parameters.trace());
  HP_REQUIRE(parameters.finish());
  if (!trace) return reject(400, "name a trace with the parameter trace_id=ID");
  selector.service = service;
  HP_OBTAIN(const std::vector<TracePlace> places, queries.find_trace(selector, *trace));
  return json_response(traces_json(places));
}

Outcome<net::Response> get_marks(Parameters& parameters, Queries& queries) {
  HP_OBTAIN(const Selector selector, parameters.selector(true));
  HP_REQUIRE(parameters.finish());
  HP_OBTAIN(const Merged merged, queries.merge(selector, {.event = Event::cpu}));
  return json_response(marks_json(merged.marks));
}

Outcome<net::Response> get_profile(Parameters& parameters, Queries& queries) {
  HP_OBTAIN(Selector selector, parameters.selector(true));
  HP_OBTAIN(const auto trace, parameters.trace());
  HP_OBTAIN(const auto endpoint, parameters.text("endpoint"));
  HP_OBTAIN(const auto event, parameters.event());
  HP_OBTAIN(const auto format, parameters.choice("format", {"json", "folded", "pprof", "speedscope",
                                                            "hotprobe", "html", "view"}));
  HP_OBTAIN(const auto detail, parameters.choice("detail", {"auto", "totals", "timeline"}));
  HP_OBTAIN(const auto duration, parameters.choice("duration", {"clock", "process"}));
  HP_REQUIRE(parameters.finish());

  const bool every_event = format == "view" || format == "html" || format == "hotprobe";
  MergeOptions options{.event = every_event ? std::nullopt : event,
                       .process_duration = duration == "process"};
  if (detail == "timeline") options.detail = Detail::timeline;
  if (detail == "auto" && (every_event || format == "speedscope") && !options.process_duration)
    options.detail = Detail::timeline_if_cheap;
  if (detail == "auto" && format == "hotprobe" && options.process_duration) options.detail = Detail::chain;
  if (trace) {
    HP_OBTAIN(const std::vector<TracePlace> places, queries.find_trace(selector, *trace));
    if (places.empty()) return reject(404, "no sample of this service in this range belongs to that trace");
    std::tie(selector.from_s, selector.to_s) = std::pair(places.front().from_s, places.front().to_s);
    options = {.detail = Detail::timeline, .trace = trace};
  }
  HP_OBTAIN(Merged merged, queries.merge(selector, options));
  if (endpoint)
    analysis::keep_labelled(merged.recording, [&](const Labels& labels) {
      return analysis::endpoint_matches(*endpoint, labels);
    });
  formats::HtmlSubject subject{&merged.recording, *selector.service};
  if (trace) subject.findings.emplace();
  if ((format == "view" || format == "html") && !trace && !endpoint) {
    HP_OBTAIN(subject.findings, find_in_replicas(queries, selector, merged));
  }
  HP_OBTAIN(net::Response response,
            file_response(write_profile(subject, merged, format, event, queries), *selector.service, format));
  response.headers.emplace_back("Hotprobe-Detail", merged.has_timeline ? "timeline" : "totals");
  response.headers.emplace_back("Hotprobe-Profiles", std::to_string(merged.sums.profiles));
  return response;
}

Outcome<net::Response> get_diff(Parameters& parameters, Queries& queries) {
  HP_OBTAIN(const Selector selector, parameters.selector(true));
  HP_OBTAIN(const Selector base, parameters.base_selector(selector));
  HP_OBTAIN(auto event, parameters.event());
  HP_OBTAIN(const auto format, parameters.choice("format", {"json", "html", "view"}));
  HP_OBTAIN(const auto by, parameters.choice("by", {"auto", "request", "share", "duration"}));
  HP_REQUIRE(parameters.finish());

  const MergeOptions options{.detail = Detail::chain, .process_duration = true};
  HP_OBTAIN(const Merged before, queries.merge(base, options));
  HP_OBTAIN(const Merged after, queries.merge(selector, options));
  if (format != "json") {
    HP_REQUIRE(from_store(
        queries.limits().spend(bytes_for_viewer(before.recording) + bytes_for_viewer(after.recording))));
  }
  HP_REQUIRE(from_store(check_time_for_methods({&before.recording, &after.recording}, queries.limits())));
  if (!event) event = first_shared_event(before.sums, after.sums).value_or(Event::cpu);
  for (const Merged* side : {&before, &after}) {
    if (side->sums.weights[static_cast<size_t>(*event)] == 0)
      return reject(404, "{} has no {} samples to compare", side == &before ? "the base" : "the range",
                    to_string(*event));
  }
  const std::optional<analysis::Basis> wish = analysis::parse_basis(by).value_or(std::nullopt);
  const Result<analysis::Basis> basis =
      analysis::choose_basis(before.recording, after.recording, *event, wish);
  if (!basis) return reject(422, "{}; {}", basis.error().message, basis.error().fix);
  const analysis::FrameRules rules = queries.frame_rules();
  if (format == "json") {
    return json_response(
        diff_json(analysis::diff(analysis::Comparand(rules, before.recording),
                                 analysis::Comparand(rules, after.recording), *event, *basis),
                  *event, unit_of(after.recording, *event)));
  }
  const formats::HtmlSubject earlier{&before.recording, title_of(base, selector, before.recording)};
  const formats::HtmlSubject later{&after.recording, title_of(selector, base, after.recording), wish};
  return file_response(format == "html" ? formats::to_html_diff(earlier, later, rules, event)
                                        : formats::html_payload(std::array{later, earlier}, rules, event),
                       *selector.service, format);
}

}  // namespace hotprobe::server

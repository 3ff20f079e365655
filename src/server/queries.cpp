#include "server/queries.h"

#include <algorithm>
#include <tuple>

#include "base/secrets.h"
#include "base/text.h"
#include "profile/redact.h"
#include "profile/units.h"
#include "server/footprint.h"
#include "server/profile_chain.h"
#include "server/request_counts.h"
#include "server/sample_labels.h"
#include "server/timeline_merger.h"
#include "server/trace_ids.h"
#include "server/upload.h"

namespace hotprobe::server {

using namespace profile;

namespace {

constexpr int64_t kDayS = 86'400;
constexpr int64_t kUsualPoints = 400;
constexpr size_t kListedProcesses = 20;

// Each step from a minute up is a multiple of a roll-up's width.
int64_t step_for(int64_t range_s) {
  for (const int64_t step_s : {10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21'600, 43'200}) {
    if (range_s <= step_s * kUsualPoints) return step_s;
  }
  return ((range_s - 1) / (kDayS * kUsualPoints) + 1) * kDayS;
}

bool is_plain_count(const Series& series) {
  return label_of(series, kUnitLabel) == "count";
}

bool has_cheap_timeline(const Sums& sums) {
  return sums.profiles <= kCheapTimelineProfiles && sums.rows <= kCheapTimelineRows;
}

// The part of the range in which there can be profiles.
std::pair<int64_t, int64_t> extent_of(const Selector& selector, const std::vector<Series>& series) {
  if (series.empty()) return {selector.from_s, selector.from_s};
  return {std::max(selector.from_s, std::ranges::min(series, {}, &Series::first_s).first_s),
          std::min(selector.to_s, std::ranges::max(series, {}, &Series::last_s).last_s + 1)};
}

void describe_totals(Merged& merged, const Selector& selector, const std::vector<Series>& series,
                     const MergeOptions& options) {
  Recording& recording = merged.recording;
  const Sums& sums = merged.sums;
  const auto [from_s, to_s] = extent_of(selector, series);
  const int64_t one_profile_ns = sums.duration_ns / std::max<int64_t>(1, sums.profiles);
  recording.start_ns = from_s * kSecond;
  recording.end_ns =
      recording.start_ns + (options.process_duration
                                ? std::min(sums.duration_ns, kMaxQuantity - recording.start_ns)
                                : std::max<int64_t>(0, to_s - 1 - from_s) * kSecond + one_profile_ns);
  for (size_t event = 0; event < kEventCount; ++event) {
    if (sums.weights[event] > 0) recording.events.push_back(static_cast<Event>(event));
  }
  for (const Series& each : std::span(series).first(std::min(series.size(), kListedProcesses))) {
    recording.processes.push_back({.pid = parse_number<uint32_t>(label_of(each, "pid")).value_or(0),
                                   .start_ns = each.first_s * kSecond,
                                   .command = each.command.empty() ? each.service : each.command,
                                   .runtime = label_of(each, "runtime"),
                                   .version = label_of(each, "runtime_version"),
                                   .labels = each.labels});
  }
  if (sums.lost > 0) {
    recording.losses.push_back(
        {recording.start_ns, recording.end_ns, "lost during capture", static_cast<uint64_t>(sums.lost)});
  }
  if (sums.partial > 0)
    recording.partial_reason = fmt::format("{} of {} profiles ended early", sums.partial, sums.profiles);
  if (sums.profiles == 0) {
    recording.notes.emplace_back("the server has no profile of this service with these labels in this range");
  } else if (options.detail == Detail::timeline_if_cheap) {
    recording.notes.emplace_back(
        fmt::format("{} profiles are merged without their threads and times; for those, choose a shorter "
                    "range or one process",
                    format_count(sums.profiles)));
  }
}

}  // namespace

std::string label_of(const Series& series, const std::string& name) {
  const auto found = series.labels.find(name);
  return found == series.labels.end() ? "" : found->second;
}

// Stores drop old profiles when it suits them. No answer may depend on that.
Selector Queries::kept(Selector selector) const {
  selector.from_s = std::min(std::max(selector.from_s, oldest_s_), selector.to_s);
  return selector;
}

Outcome<ServiceList> Queries::services(const Selector& selector) {
  const Selector range = kept(selector);
  ServiceList list;
  if (range.from_s == range.to_s) return list;
  HP_REQUIRE(from_store(store_.each_series(range, limits_, [&](Series&& series) {
    series.first_s = std::max(series.first_s, oldest_s_);
    return limits_.spend(kCopiesInAnswer * list.add(series));
  })));
  return list;
}

Outcome<std::vector<Series>> Queries::series(const Selector& selector) {
  const Selector range = kept(selector);
  if (range.from_s == range.to_s) return {};
  HP_OBTAIN(std::vector<Series> found, from_store(store_.series(range, limits_)));
  for (Series& each : found) {
    HP_REQUIRE(from_store(limits_.check_time()));
    each.first_s = std::max(each.first_s, oldest_s_);
    each.command = mask_command(std::string_view(each.command));  // version 0.1 stored it as it came
  }
  std::ranges::sort(found, [](const Series& a, const Series& b) {
    return std::tie(b.last_s, a.labels) < std::tie(a.last_s, b.labels);
  });
  return found;
}

// Imported counts cannot be added to times, and one such upload must not hide a whole service.
Outcome<std::vector<Series>> Queries::series_of_one_unit(Selector& selector, size_t* left_out) {
  HP_OBTAIN(std::vector<Series> found, series(selector));
  if (std::ranges::all_of(found, is_plain_count) || std::ranges::none_of(found, is_plain_count)) return found;
  selector.labels[kUnitLabel] = "";
  const size_t count =
      std::erase_if(found, [&](const Series& each) { return !selector.matches(each.labels); });
  if (left_out != nullptr) *left_out = count;
  return found;
}

Outcome<Chart> Queries::chart(const Selector& asked, std::optional<int64_t> step_s) {
  Selector selector = asked;
  HP_OBTAIN(const std::vector<Series> found, series_of_one_unit(selector));
  Chart chart{.from_s = selector.from_s,
              .to_s = selector.to_s,
              .plain_counts = std::ranges::any_of(found, is_plain_count)};
  const auto [first_s, end_s] = extent_of(kept(selector), found);
  if (selector.from_s == 0) chart.from_s = first_s;
  if (selector.to_s == kEndOfTimeS) chart.to_s = end_s;
  chart.step_s = step_s.value_or(step_for(chart.to_s - chart.from_s));
  if (found.empty()) return chart;
  if ((chart.to_s - chart.from_s) / chart.step_s > kMaxChartPoints)
    return from_store<Chart>(too_costly(fmt::format("more than {} points", format_count(kMaxChartPoints))));
  HP_OBTAIN(chart.points, from_store(store_.chart(kept(selector), chart.step_s, limits_)));
  std::ranges::sort(chart.points, {}, &Point::time_s);
  return chart;
}

Outcome<Sums> Queries::sums(const Selector& selector) {
  HP_OBTAIN(const std::vector<Point> days, from_store(store_.chart(selector, kDayS, limits_)));
  Sums sums;
  for (const Point& day : days) sums += day.sums;
  return sums;
}

Outcome<Recording> Queries::timeline(const Selector& selector, const Sums& sums) {
  if (sums.profiles > kMaxTimelineProfiles || sums.rows > kMaxTimelineRows) {
    return from_store<Recording>(
        too_costly(fmt::format("a timeline holds at most {} profiles and {} samples, and this has {} and {}",
                               format_count(kMaxTimelineProfiles), format_count(kMaxTimelineRows),
                               format_count(sums.profiles), format_count(sums.rows))));
  }
  HP_REQUIRE(from_store(limits_.spend(sums.rows * kBytesOfAnswerSample)));
  TimelineMerger merger;
  AnswerMeter meter(limits_);
  const auto add = [&](const Digest& id, Recording&& chunk) -> Result<> {
    HP_CHECK(limits_.spend(2 * bytes_in_side_tables(chunk)));
    HP_CHECK(merger.add(id, std::move(chunk)));
    return meter.update(merger.dictionaries());
  };
  HP_REQUIRE(from_store(store_.timelines(selector, limits_, add)));
  return std::move(merger).take();
}

Outcome<Recording> Queries::chain(const Selector& selector, std::pair<int64_t, int64_t> extent,
                                  Sums newest_sums) {
  const auto [first_s, end_s] = extent;
  Selector older = selector, newest = selector;
  for (int64_t width_s = end_s - first_s; !has_cheap_timeline(newest_sums);) {
    const double excess = std::max(static_cast<double>(newest_sums.profiles) / kCheapTimelineProfiles,
                                   static_cast<double>(newest_sums.rows) / kCheapTimelineRows);
    width_s = static_cast<int64_t>(static_cast<double>(width_s) / (2 * excess));
    newest.from_s = older.to_s = end_s - width_s;
    newest_sums = {};
    if (width_s == 0) break;
    HP_OBTAIN(newest_sums, sums(newest));
  }

  ProfileChain chain;
  AnswerMeter meter(limits_);
  const auto add = [&](const Digest& id, Recording&& chunk) {
    chain.add(id, std::move(chunk));
    return meter.update(chain.so_far());
  };
  if (newest_sums.profiles > 0) HP_REQUIRE(from_store(store_.timelines(newest, limits_, add)));
  if (newest.from_s != selector.from_s) {
    HP_OBTAIN(Recording totals, from_store(store_.totals(older, std::nullopt, limits_, std::nullopt)));
    chain.add_totals(std::move(totals));
  }
  return std::move(chain).take(first_s * kSecond);
}

Outcome<Merged> Queries::merge(const Selector& selector, const MergeOptions& options) {
  Selector range = kept(selector);
  Merged merged;
  size_t left_out = 0;
  HP_OBTAIN(merged.series, series_of_one_unit(range, &left_out));
  const std::vector<Series>& found = merged.series;
  const bool plain_counts = std::ranges::any_of(found, is_plain_count);
  if (!found.empty()) {
    HP_OBTAIN(merged.sums, sums(range));
  }
  const Sums& sums = merged.sums;
  const auto too_heavy = [] {
    return from_store<Merged>(too_costly("its weights add up to more than 2^62"));
  };
  merged.has_timeline =
      sums.profiles > 0 && (options.detail == Detail::timeline ||
                            (options.detail == Detail::timeline_if_cheap && has_cheap_timeline(sums)));
  for (size_t event = 0; event < kEventCount; ++event) {
    const bool wanted = merged.has_timeline || options.detail == Detail::chain || !options.event ||
                        static_cast<Event>(event) == options.event;
    if (wanted && sums.weights[event] > kMaxQuantity) return too_heavy();
  }

  if (merged.has_timeline) {
    HP_OBTAIN(merged.recording, timeline(range, sums));
  } else {
    if (sums.profiles > 0 && options.detail == Detail::chain) {
      HP_OBTAIN(merged.recording, chain(range, extent_of(range, found), sums));
    } else if (sums.profiles > 0) {
      HP_OBTAIN(merged.recording, from_store(store_.totals(range, options.event, limits_, std::nullopt)));
    }
    merged.recording.engine = plain_counts ? "server" + std::string(kPlainCountsSuffix) : "server";
    describe_totals(merged, range, found, options);
  }
  unfold_sample_labels(merged.recording);
  unfold_request_count(merged.recording, sums.profiles);
  merged.marks = unfold_marks(merged.recording);
  if (options.trace) keep_trace(merged.recording, *options.trace);
  if (left_out > 0)
    merged.recording.notes.emplace_back(fmt::format(
        "imported counts without a unit are left out; the label {}=count chooses them", kUnitLabel));
  redact(merged.recording);  // version 0.1 stored paths and commands as they came
  // Each profile was valid, but the views also rely on the bounds of their sums.
  if (const Result<> valid = Validator().check(merged.recording); !valid)
    return from_store<Merged>(too_costly("merged, " + valid.error().message));
  HP_REQUIRE(from_store(limits_.check_time()));
  return merged;
}

Outcome<Recording> Queries::totals_by_step(const Selector& selector, Event event, int64_t step_s) {
  Selector range = kept(selector);
  HP_OBTAIN(const std::vector<Series> found, series_of_one_unit(range));
  if (found.empty()) return Recording();
  HP_OBTAIN(Recording totals, from_store(store_.totals(range, event, limits_, step_s)));
  unfold_sample_labels(totals);
  redact(totals);
  return totals;
}

Outcome<std::vector<TracePlace>> Queries::find_trace(const Selector& selector, uint64_t trace) {
  const Selector range = kept(selector);
  std::vector<TracePlace> found;
  if (range.from_s == range.to_s) return found;
  HP_OBTAIN(const Store::Places places, from_store(store_.find_trace(range, trace_key(trace), limits_)));
  for (const auto& [service, time_s] : places) {
    bool has_it = false;
    HP_REQUIRE(from_store(store_.timelines({service, range.labels, time_s, time_s + 1}, limits_,
                                           [&](const Digest&, Recording&& chunk) {
                                             has_it = keep_trace(chunk, trace) || has_it;
                                             return limits_.check_time();
                                           })));
    if (!has_it) continue;
    if (found.empty() || found.back().service != service) found.push_back({service, time_s});
    found.back().to_s = time_s + 1;
  }
  return found;
}

}  // namespace hotprobe::server

#include "views/request_views.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "views/tables.h"

namespace hotprobe::views {

using namespace analysis;
using namespace profile;

namespace {

using Part = RequestStep::Kind;

constexpr size_t kBriefRequestRows = 5;
constexpr size_t kRequestRows = 40;
constexpr size_t kListedRequests = 10;
constexpr size_t kTimelineRows = 60;
constexpr int64_t kTimelineCells = 24;

size_t limit_of(const ViewOptions& options, size_t in_view = kRequestRows) {
  return options.limit.value_or(options.view == View::summary ? kBriefRequestRows : in_view);
}

template <typename Row>
std::span<const Row> up_to(const std::vector<Row>& rows, size_t limit) {
  return std::span(rows).first(std::min(limit, rows.size()));
}

std::string time_or_blank(std::optional<int64_t> ns) {
  return ns > 0 ? format_duration(*ns) : "";
}

std::string count_or_blank(std::optional<uint64_t> count) {
  return count ? format_count(static_cast<int64_t>(*count)) : "";
}

std::string timeline_bar(const TimedRequest& request, int64_t start_ns, int64_t end_ns) {
  const auto cell = [&](int64_t ns) {
    const double share = static_cast<double>(ns - request.start_ns) /
                         static_cast<double>(std::max<int64_t>(request.duration_ns, 1));
    return static_cast<int64_t>(std::clamp(share * kTimelineCells, 0.0, kTimelineCells - 1.0));
  };
  std::string bar;
  for (int64_t at = 0; at < kTimelineCells; ++at)
    bar += at >= cell(start_ns) && at <= cell(end_ns) ? "█" : "·";
  return bar;
}

// Steps that follow each other and are alike share a row.
void add_timeline(Page& page, const TimedRequest& request) {
  page.heading(request.name, fmt::format("{} from {}{}{}", format_duration(request.duration_ns),
                                         format_time(request.start_ns, "%H:%M:%S"),
                                         request.status.empty() ? "" : ", ", request.status));
  if (request.steps.empty()) return page.line({"It made no query, and no sample fell into it."}, 2);
  Table table{{{"AT"}, {"", Fit::picture}, {"TIME"}, {"TIMES"}, {"KIND", Fit::text}, {"WHAT", Fit::text}}};
  for (auto step = request.steps.begin(); step != request.steps.end();) {
    const auto end = std::find_if(step, request.steps.end(), [&](const RequestStep& next) {
      return next.kind != step->kind || next.name != step->name || next.status != step->status;
    });
    int64_t time_ns = 0;
    for (const RequestStep& each : std::span(step, end)) time_ns += each.duration_ns;
    const bool is_cpu = step->kind == Part::cpu;
    table.rows.push_back(
        {format_duration(std::max<int64_t>(0, step->start_ns - request.start_ns)),
         {timeline_bar(request, step->start_ns, end[-1].start_ns + (is_cpu ? 0 : end[-1].duration_ns)),
          is_cpu ? Style::good : Style::warning},
         format_duration(time_ns),
         end - step > 1 ? format_count(end - step) : "",
         std::string(to_string(step->kind)),
         step->status.empty() ? step->name : fmt::format("{} ({})", step->name, step->status)});
    step = end;
  }
  const size_t rows = table.rows.size();
  table.rows.resize(std::min(rows, kTimelineRows));
  page.table(table);
  add_more_line(page, rows, kTimelineRows);
}

}  // namespace

void add_endpoint_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const std::vector<HotEndpoint> endpoints = summary.endpoints().busiest_first();
  if (endpoints.empty() && options.view == View::summary) return;
  const std::optional<int64_t> requests = summary.facts().usage.requests;
  page.heading("Endpoints",
               requests ? "the time of all their requests, of which " + format_count(*requests) + " began"
                        : "the time of all their requests");
  if (endpoints.empty()) return page.line({"No sample was taken in a request."}, 2);
  const auto time = [&](Event event, int64_t ns) {
    return summary.has(event) ? format_weight(ns, Unit::nanoseconds) : "";
  };
  const int64_t all_cpu_ns = summary.total(Event::cpu).weight;
  Table table{{{"REQUESTS"},
               {"MEAN"},
               {"P95"},
               {"LONGEST"},
               {"WALL"},
               {"WAITING"},
               {"RUNNABLE"},
               {"CPU"},
               {"OF ALL CPU"},
               {"ENDPOINT", Fit::name}}};
  for (const HotEndpoint& row : up_to(endpoints, limit_of(options))) {
    table.rows.push_back({count_or_blank(row.requests),
                          time_or_blank(row.durations.mean_ns()),
                          time_or_blank(row.durations.quantile_ns(0.95)),
                          time_or_blank(row.longest_ns),
                          time(Event::wall, row.wall_ns),
                          time(Event::wall, row.waiting_ns),
                          row.runnable_ns > 0 ? time(Event::wall, row.runnable_ns) : "",
                          time(Event::cpu, row.cpu_ns),
                          all_cpu_ns > 0 ? format_share(row.cpu_ns, all_cpu_ns) : "",
                          {row.name, Style::strong}});
  }
  page.table(table);
  add_more_line(page, endpoints.size(), limit_of(options));
}

void add_request_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const std::vector<TimedRequest> requests = summary.requests().slowest_first();
  if (requests.empty() && options.view == View::summary) return;
  page.heading("Slowest requests", "of " + format_count(static_cast<int64_t>(summary.requests().count())));
  if (requests.empty())
    return page.line({"None began, or they were not recorded. For .NET, record -e requests takes them."}, 2);
  Table table{
      {{"TIME"}, {"STATUS"}, {"QUERIES"}, {"IN THEM"}, {"CPU"}, {"ID", Fit::text}, {"ENDPOINT", Fit::name}}};
  for (const TimedRequest& row : up_to(requests, limit_of(options, kListedRequests))) {
    const size_t queries = row.count(Part::query);
    table.rows.push_back(
        {format_duration(row.duration_ns),
         row.status,
         queries > 0 ? count_or_blank(queries) : "",
         time_or_blank(row.time_ns(Part::query)),
         time_or_blank(row.time_ns(Part::cpu)),
         {row.context.trace_id.empty() ? row.context.span_id : row.context.trace_id, Style::faint},
         {row.name, Style::strong}});
  }
  page.table(table);
  if (options.view == View::summary) return;
  add_timeline(page, requests.front());
  if (requests.size() > 1) page.line({{"--trace-id ID shows another.", Style::faint}}, 2);
}

void add_query_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const std::vector<HotQuery> queries = summary.queries().longest_first();
  if (queries.empty() && options.view == View::summary) return;
  page.heading("Queries", "statements and HTTP calls");
  if (queries.empty()) return page.line({"None was seen. For .NET, record -e requests takes each."}, 2);
  Table table{{{"TIME"},
               {"COUNT"},
               {"LONGEST"},
               {"PER REQUEST"},
               {"CALLER", Fit::text},
               {"FROM", Fit::text},
               {"QUERY", Fit::text}}};
  for (const HotQuery& row : up_to(queries, limit_of(options))) {
    table.rows.push_back(
        {format_weight(row.time_ns, Unit::nanoseconds),
         row.estimated_count ? "~" + count_or_blank(row.estimated_count) : count_or_blank(row.count),
         time_or_blank(row.longest_ns),
         row.per_request() ? fmt::format("{:.1f}", *row.per_request()) : "",
         {row.caller(), Style::strong},
         row.place.empty() && !row.endpoint.empty() ? row.method : row.place,
         row.name});
  }
  page.table(table);
  add_more_line(page, queries.size(), limit_of(options));
}

void add_lock_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const std::vector<Detail> waits = summary.details().of(Event::wall);
  if (waits.empty() && options.view == View::summary) return;
  page.heading("Lock holders", "wall: what the holder did while others waited");
  if (waits.empty()) return page.line({"No thread was seen waiting for a lock whose holder is known."}, 2);
  for (const Detail& wait : up_to(waits, limit_of(options))) {
    page.line({{format_duration(wait.weight), Style::strong},
               " of waiting in ",
               {wait.subject, Style::accent},
               ", for"},
              2);
    add_holder(page, wait.text);
  }
  add_more_line(page, waits.size(), limit_of(options));
}

void add_holder(Page& page, std::string_view holder) {
  constexpr std::string_view kCalledBy = " < ";
  for (size_t end = 0; !holder.empty();
       holder.remove_prefix(std::min(end + kCalledBy.size(), holder.size()))) {
    end = std::min(holder.find(kCalledBy), holder.size());
    page.line({std::string(holder.substr(0, end))}, 4);
  }
}

}  // namespace hotprobe::views

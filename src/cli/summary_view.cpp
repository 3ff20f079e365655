#include "cli/summary_view.h"

#include <algorithm>

#include "cli/json_views.h"
#include "cli/tables.h"

namespace hotprobe::cli {

using namespace analysis;
using namespace profile;

namespace {

constexpr size_t kSummaryMethods = 12;
constexpr size_t kSummaryRows = 5;
constexpr size_t kViewRows = 40;
constexpr size_t kStacksInFull = 3;
constexpr size_t kStackLines = 16;

// In a real service the hottest leaves are the framework's. This says which of the user's methods call them.
void add_user_code(Page& page, std::vector<HotMethod> methods, int64_t total_weight, Unit unit) {
  const auto calls_much = [&](const HotMethod& method) {
    return method.as_user_leaf.weight - method.self.weight > total_weight / 50;
  };
  if (std::ranges::none_of(methods, calls_much)) return;
  std::ranges::stable_sort(methods, std::greater(),
                           [](const HotMethod& method) { return method.as_user_leaf.weight; });
  Table table{{{"SHARE"},
               {unit == Unit::nanoseconds ? "TIME" : "AMOUNT"},
               {"METHOD", Column::Fit::name},
               {"ASSEMBLY", Column::Fit::name}}};
  for (const HotMethod& method : methods) {
    const int64_t weight = method.as_user_leaf.weight;
    if (table.rows.size() == kSummaryRows || weight <= total_weight / 200) break;
    table.rows.push_back({format_share(weight, total_weight),
                          format_weight(weight, unit),
                          method_cell(method.frame),
                          {method.frame.module, Style::faint}});
  }
  page.heading("Your code", "each method with the framework and native code that it calls");
  page.table(table);
}

void add_method_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const Event event = options.method_event(summary);
  const Recording& facts = summary.facts();
  if (!summary.has(event)) {
    page.gap();
    page.line({{"No samples: ", Style::warning}, why_empty(summary.quality(), facts)});
    return;
  }
  if (!options.event && !summary.has(Event::cpu) && std::ranges::count(facts.events, Event::cpu) > 0) {
    page.gap();
    page.line({{"No samples on the CPU: ", Style::warning}, why_empty(summary.quality(), facts)});
  }
  const Unit unit = unit_of(facts, event);
  const Tally total = summary.total(event);
  page.heading("Hot methods", unit == Unit::count ? "of a total count of " + format_weight(total.weight, unit)
                                                  : fmt::format("{}: {} in {}", to_string(event),
                                                                format_weight(total.weight, unit),
                                                                plural(total.samples, "sample")));
  const std::vector<HotMethod> methods = summary.methods(event);
  const bool brief = options.view == View::summary;
  add_methods(page, methods, total.weight, unit, options.limit.value_or(brief ? kSummaryMethods : kViewRows));
  if (brief) add_user_code(page, methods, total.weight, unit);
}

void add_endpoint_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const std::vector<HotEndpoint> endpoints = summary.endpoints().busiest_first();
  const bool brief = options.view == View::summary;
  if (endpoints.empty() && brief) return;
  page.heading("Endpoints", "the time of all their requests");
  if (endpoints.empty()) return page.line({"No sample was taken in a request of a PHP server."}, 2);
  const auto time = [&](Event event, int64_t ns) {
    return summary.has(event) ? format_weight(ns, Unit::nanoseconds) : "";
  };
  const size_t limit = options.limit.value_or(brief ? kSummaryRows : kViewRows);
  const int64_t all_cpu_ns = summary.total(Event::cpu).weight;
  Table table{{{"WALL"}, {"WAITING"}, {"CPU"}, {"OF ALL CPU"}, {"ENDPOINT", Column::Fit::name}}};
  for (const HotEndpoint& row : std::span(endpoints).first(std::min(limit, endpoints.size()))) {
    table.rows.push_back({time(Event::wall, row.wall_ns),
                          time(Event::wall, row.waiting_ns),
                          time(Event::cpu, row.cpu_ns),
                          all_cpu_ns > 0 ? format_share(row.cpu_ns, all_cpu_ns) : "",
                          {row.name, Style::strong}});
  }
  page.table(table);
  add_more_line(page, endpoints.size(), limit);
}

void add_thread_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const std::vector<const HotThread*> threads = summary.threads().busiest_first();
  size_t limit = kViewRows;
  if (options.view == View::summary) {
    const size_t busy = std::ranges::count_if(
        threads, [](const HotThread* row) { return row->cpu_ns + row->running_ns / 2 > 0; });
    limit = std::clamp<size_t>(busy, 1, kSummaryRows);
  }
  page.heading("Hot threads", "CPU is the share of one core; · waiting, █ running");
  add_threads(page, summary, threads, options.limit.value_or(limit));
}

void add_stack_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const Event event = options.stack_event(summary);
  const std::vector<HotStack> stacks = summary.stacks(event, options.include_idle);
  page.heading("Hot stacks", fmt::format("{}: where a thread stayed{}", to_string(event),
                                         options.include_idle ? "" : ", idle threads aside"));
  if (stacks.empty()) page.line({"No thread stayed in one place for two samples."}, 2);
  const bool brief = options.view == View::summary;
  add_stacks(page, summary.tree(), stacks, options.limit.value_or(brief ? kSummaryRows : kViewRows / 2));
  for (size_t i = 0; !brief && i < std::min(stacks.size(), options.limit.value_or(kStacksInFull)); ++i) {
    page.heading(fmt::format("Stack {}", i + 1), format_weight(stacks[i].total_ns, Unit::nanoseconds) +
                                                     " on " + plural(stacks[i].threads, "thread"));
    add_frames(page, summary.tree(), stacks[i].stack, kStackLines);
  }
}

}  // namespace

Result<> print_view(const Summary& summary, const ViewOptions& options) {
  if (options.json) return print_result(view_json(summary, options));

  const auto shows = [&](View view) { return options.view == view || options.view == View::summary; };
  Page page;
  add_process_lines(page, summary);
  if (options.view == View::summary) add_findings(page, summary.findings());
  if (shows(View::methods)) add_method_section(page, summary, options);
  if (shows(View::endpoints)) add_endpoint_section(page, summary, options);
  if (!summary.threads().oldest_first().empty()) {
    if (shows(View::threads)) add_thread_section(page, summary, options);
    if (shows(View::stacks) && summary.quality().samples > 0) add_stack_section(page, summary, options);
    if (options.view == View::lifecycle) {
      page.heading("Thread lifecycle", "oldest first");
      add_lifecycle(page, summary, options.limit.value_or(SIZE_MAX));
    }
  } else if (!shows(View::methods)) {
    page.gap();
    page.line({"This view needs threads and times, and the file has none."});
  }
  add_quality(page, summary);
  return page.print();
}

}  // namespace hotprobe::cli

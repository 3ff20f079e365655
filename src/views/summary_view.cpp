#include "views/summary_view.h"

#include <algorithm>

#include "analysis/busy_methods.h"
#include "base/text.h"
#include "views/json_views.h"
#include "views/memory_view.h"
#include "views/request_views.h"
#include "views/runtime_views.h"
#include "views/tables.h"

namespace hotprobe::views {

using namespace analysis;
using namespace profile;

namespace {

constexpr size_t kSummaryMethods = 12;
constexpr size_t kSummaryRows = 5;
constexpr size_t kViewRows = 40;
constexpr size_t kStacksInFull = 3;
constexpr size_t kStackLines = 16;

Table user_code_table(std::vector<HotMethod> methods, int64_t total_weight, Unit unit) {
  std::ranges::stable_sort(methods, std::greater(),
                           [](const HotMethod& method) { return method.as_user_leaf.weight; });
  Table table{{{"SHARE"},
               {unit == Unit::nanoseconds ? "TIME" : "AMOUNT"},
               {"METHOD", Fit::name},
               {"ASSEMBLY", Fit::name}}};
  for (const HotMethod& method : methods) {
    const int64_t weight = method.as_user_leaf.weight;
    if (table.rows.size() == kSummaryRows || weight <= total_weight / 200) break;
    table.rows.push_back({format_share(weight, total_weight),
                          format_weight(weight, unit),
                          method_cell(method.frame),
                          {method.frame.module, Style::faint}});
  }
  return table;
}

// In a real service the hottest leaves are the framework's. This says which of the user's methods call them.
void add_user_code(Page& page, const std::vector<HotMethod>& methods, int64_t total_weight, Unit unit) {
  const auto calls_much = [&](const HotMethod& method) {
    return method.as_user_leaf.weight - method.self.weight > total_weight / 50;
  };
  if (std::ranges::none_of(methods, calls_much)) return;
  page.heading("Your code", "each method with the framework and native code that it calls");
  page.table(user_code_table(methods, total_weight, unit));
}

void add_method_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const Event event = options.method_event(summary);
  const Recording& facts = summary.facts();
  const bool brief = options.view == View::summary;
  if (!summary.has(event)) {
    if (brief && facts.events.empty() &&
        (summary.requests().count() > 0 || summary.gc().has_details() || !summary.startup().empty()))
      return;
    page.gap();
    page.line({{"No samples: ", Style::warning}, why_empty(summary.quality(), facts)});
    return;
  }
  if (!options.event && !summary.has(Event::cpu) && std::ranges::count(facts.events, Event::cpu) > 0) {
    page.gap();
    page.line({{"No samples on the CPU: ", Style::warning}, why_empty(summary.quality(), facts)});
  }
  const Unit unit = unit_of(facts, event);
  const bool typed = has_types(summary, event);
  BusyMethods shown{typed ? summary.methods_without_types(event) : summary.methods(event),
                    summary.total(event)};
  if (!options.include_idle) shown = without_idle(std::move(shown.methods), shown.total);
  const auto& [methods, total, idle] = shown;
  if (typed)
    add_type_section(page, summary, event, options.limit.value_or(brief ? kSummaryMethods : kViewRows));
  page.heading("Hot methods", unit == Unit::count ? "of a total count of " + format_weight(total.weight, unit)
                                                  : fmt::format("{}: {} in {}", to_string(event),
                                                                format_weight(total.weight, unit),
                                                                plural(total.samples, "sample")));
  if (idle.weight > 0) {
    page.line({{fmt::format("Left out: workers were idle for {}, {} of their time.",
                            format_weight(idle.weight, unit),
                            format_share(idle.weight, idle.weight + total.weight)),
                Style::faint}},
              2);
  }
  if (methods.empty()) return;
  add_methods(page, methods, total.weight, unit, options.limit.value_or(brief ? kSummaryMethods : kViewRows));
  if (brief) add_user_code(page, methods, total.weight, unit);
}

// A few lines for each of the runtime's events beside the one that the summary is about.
void add_other_events(Page& page, const Summary& summary, const ViewOptions& options) {
  const size_t limit = options.limit.value_or(kSummaryRows);
  for (const Event event : {Event::alloc, Event::lock, Event::exception}) {
    if (event == options.method_event(summary) || std::ranges::count(summary.facts().events, event) == 0)
      continue;
    if (event == Event::alloc && !summary.workers().memory().empty()) continue;  // it is their growth
    const Tally total = summary.total(event);
    const Unit unit = unit_of(summary.facts(), event);
    if (!summary.has(event)) {
      page.heading(fmt::format("No {} events", to_string(event)));
      continue;
    }
    if (has_types(summary, event)) {
      add_type_section(page, summary, event, limit);
      page.gap();
    } else if (event == Event::lock) {
      page.heading("Lock waits",
                   fmt::format("{} in {}", format_weight(total.weight, unit), plural(total.samples, "wait")));
    } else {
      page.heading("Hot methods", fmt::format("{}: {}", to_string(event), format_weight(total.weight, unit)));
    }
    const std::vector<HotMethod> methods = summary.methods_without_types(event);
    const Table own = user_code_table(methods, total.weight, unit);
    own.rows.empty() ? add_methods(page, methods, total.weight, unit, limit) : page.table(own);
  }
}

void add_thread_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const std::vector<const HotThread*> threads = summary.threads().busiest_first();
  size_t limit = kViewRows;
  if (options.view == View::summary) {
    const size_t busy = std::ranges::count_if(threads, [](const HotThread* row) {
      return row->cpu_ns > 0 || row->running_ns + row->runnable_ns > 1;
    });
    limit = std::clamp<size_t>(busy, 1, kSummaryRows);
  }
  const bool has_runnable =
      std::ranges::any_of(threads, [](const HotThread* row) { return row->runnable_ns > 0; });
  page.heading("Hot threads",
               !knows_states(summary)
                   ? ""
                   : fmt::format("{}{}· waiting, █ running",
                                 summary.has(Event::cpu) ? "CPU is the share of one core; " : "",
                                 has_runnable ? "runnable is waiting for a core; " : ""));
  add_threads(page, summary, threads, options.limit.value_or(limit));
}

void add_stack_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const Event event = options.stack_event(summary);
  const std::vector<HotStack> stacks = summary.stacks(event, options.include_idle);
  page.heading("Hot stacks", fmt::format("{}: where a thread stayed{}", to_string(event),
                                         options.include_idle ? "" : ", idle threads aside"));
  if (stacks.empty()) page.line({"No thread stayed in one place for two samples."}, 2);
  const bool brief = options.view == View::summary;
  add_stacks(page, summary, stacks, options.limit.value_or(brief ? kSummaryRows : kViewRows / 2));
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
  if (options.view == View::summary && !options.event && summary.has(Event::cpu) &&
      summary.requests_mostly_wait()) {
    ViewOptions waiting = options;
    waiting.event = Event::wall;
    waiting.limit = options.limit.value_or(kSummaryRows);
    add_method_section(page, summary, waiting);
  }
  if (shows(View::methods)) add_method_section(page, summary, options);
  if (shows(View::endpoints)) add_endpoint_section(page, summary, options);
  if (shows(View::requests)) add_request_section(page, summary, options);
  if (shows(View::queries)) add_query_section(page, summary, options);
  if (shows(View::locks)) add_lock_section(page, summary, options);
  if (shows(View::memory)) add_memory_section(page, summary, options);
  // Threads and their stays are known only from sampling.
  const std::vector<Event>& recorded = summary.facts().events;
  const bool sampled = options.view != View::summary ||
                       std::ranges::any_of(recorded, [](Event event) { return event <= Event::wall; });
  if (!summary.threads().oldest_first().empty() && sampled) {
    if (shows(View::threads)) add_thread_section(page, summary, options);
    const bool has_stays = options.view == View::stacks ? summary.quality().samples > 0
                                                        : summary.has(options.stack_event(summary));
    if (shows(View::stacks) && has_stays) add_stack_section(page, summary, options);
    if (options.view == View::lifecycle) {
      page.heading("Thread lifecycle", "oldest first");
      add_lifecycle(page, summary, options.limit.value_or(SIZE_MAX));
    }
  } else if (options.view == View::threads || options.view == View::lifecycle ||
             options.view == View::stacks) {
    page.gap();
    page.line({"This view needs threads and times, and the file has none."});
  }
  if (options.view == View::summary) add_other_events(page, summary, options);
  if (shows(View::gc)) add_gc_section(page, summary, options);
  if (shows(View::startup)) add_startup_section(page, summary, options);
  add_quality(page, summary);
  return page.print();
}

}  // namespace hotprobe::views

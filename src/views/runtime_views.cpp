#include "views/runtime_views.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "profile/runtime_spans.h"
#include "views/tables.h"

namespace hotprobe::views {

using namespace analysis;
using namespace profile;

namespace {

constexpr size_t kRuntimeSummaryRows = 5;
constexpr size_t kLongestRows = 10;
constexpr size_t kRuntimeViewRows = 40;

std::string time_text(int64_t duration_ns) {
  return format_weight(duration_ns, Unit::nanoseconds);
}

std::string moment_text(const Summary& summary, int64_t time_ns) {
  return fmt::format("{:.3f} s", static_cast<double>(time_ns - summary.facts().start_ns) / kSecond);
}

std::string bytes_text(std::optional<uint64_t> bytes) {
  return bytes ? format_bytes(*bytes) : "";
}

void add_gc_table(Page& page, const char* title, const std::map<std::string, GcTally>& tallies) {
  Table table{{{"COLLECTIONS"}, {"PAUSES"}, {"PAUSED"}, {"MEAN"}, {"LONGEST"}, {title, Fit::name}}};
  for (const auto& [name, tally] : tallies) {
    table.rows.push_back({format_count(tally.collections),
                          format_count(tally.pauses),
                          time_text(tally.pause_ns),
                          time_text(tally.pause_ns / std::max<int64_t>(tally.pauses, 1)),
                          time_text(tally.longest_ns),
                          {name, Style::strong}});
  }
  page.table(table);
}

void add_longest_collections(Page& page, const Summary& summary, size_t limit) {
  std::vector<Collection> collections = summary.gc().oldest_first();
  std::ranges::stable_sort(collections, std::greater(),
                           [](const Collection& each) { return each.tally.pause_ns; });
  Table table{{{"PAUSED"},
               {"AT"},
               {"GC"},
               {"GEN"},
               {"HEAP AFTER"},
               {"PROMOTED"},
               {"KIND", Fit::text},
               {"REASON", Fit::name}}};
  for (const Collection& each : std::span(collections).first(std::min(limit, collections.size()))) {
    table.rows.push_back({time_text(each.tally.pause_ns), moment_text(summary, each.start_ns),
                          each.number ? std::to_string(*each.number) : "",
                          each.generation ? std::to_string(*each.generation) : "",
                          bytes_text(each.heap_bytes), bytes_text(each.promoted_bytes), each.kind,
                          each.reason});
  }
  page.heading("Longest pauses");
  page.table(table);
  add_more_line(page, collections.size(), limit);
}

void add_steps(Page& page, const Summary& summary, std::span<const Step* const> steps, const char* title,
               size_t limit) {
  const bool mixed =
      std::ranges::any_of(steps, [&](const Step* step) { return step->kind != steps[0]->kind; });
  Table table{{{"AT"},
               {"TIME"},
               {"CODE"},
               {"IL"},
               {"TIMES"},
               {"WHAT", Fit::text},
               {title, Fit::name},
               {"TIER", Fit::name}}};
  for (const Step* step : steps.first(std::min(limit, steps.size()))) {
    const bool compiled = step->kind == StepKind::jit;
    table.rows.push_back({moment_text(summary, step->first_ns),
                          step->time_ns > 0 ? time_text(step->time_ns) : "",
                          compiled ? format_bytes(step->code_bytes) : "",
                          step->il_bytes > 0 ? format_bytes(step->il_bytes) : "",
                          compiled && step->count > 1 ? format_count(step->count) : "",
                          mixed ? std::string(to_string(step->kind)) : "",
                          step->name,
                          {step->tier, Style::faint}});
  }
  page.table(table);
  add_more_line(page, steps.size(), limit);
}

}  // namespace

bool has_types(const Summary& summary, Event event) {
  return (event == Event::alloc || event == Event::exception) &&
         std::ranges::any_of(summary.tree().frames(), is_type_frame);
}

void add_type_section(Page& page, const Summary& summary, Event event, size_t limit) {
  std::vector<HotMethod> types = summary.methods(event);
  std::erase_if(types, [](const HotMethod& row) { return !is_type_frame(row.frame); });
  const Unit unit = unit_of(summary.facts(), event);
  const Tally total = summary.total(event);
  if (event == Event::alloc) {
    page.heading("Allocated types", fmt::format("alloc: {} in {}", format_weight(total.weight, unit),
                                                plural(total.samples, "sample")));
  } else {
    page.heading("Exceptions", plural(total.weight, "throw"));
  }
  constexpr size_t kMessagesOfType = 3;
  const std::vector<analysis::Detail> details = summary.details().of(event);
  Table table{{{"SHARE"}, {unit == Unit::bytes ? "BYTES" : "COUNT"}, {"LARGE OBJECTS"}, {"TYPE", Fit::name}}};
  for (const HotMethod& row : std::span(types).first(std::min(limit, types.size()))) {
    table.rows.push_back({format_share(row.self.weight, total.weight), format_weight(row.self.weight, unit),
                          "", row.frame.function});
    size_t shown = 0;
    for (const analysis::Detail& detail : details) {
      if (detail.subject != row.frame.function || ++shown > kMessagesOfType) continue;
      if (event == Event::alloc) {
        table.rows.back()[2] = format_weight(detail.weight, unit);
      } else {
        table.rows.push_back(
            {"", format_weight(detail.weight, unit), "", {"  " + detail.text, Style::faint}});
      }
    }
  }
  page.table(table);
  add_more_line(page, types.size(), limit);
}

void add_gc_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const GcTotals& gc = summary.gc();
  const GcTally& total = gc.total();
  const bool brief = options.view == View::summary;
  if (brief && !gc.has_details()) return;
  if (total.pauses + total.collections == 0) {
    page.gap();
    return page.line({{"No collections: ", Style::warning},
                      "none ran, or they were not recorded. record -e gc takes them, as does collect "
                      "--profile gc-collect."});
  }
  page.heading(
      "Garbage collection",
      fmt::format("paused for {}, {} of the time, in {}", time_text(total.pause_ns),
                  format_share(total.pause_ns, summary.duration_ns()), plural(total.pauses, "pause")));
  if (gc.has_details()) add_gc_table(page, "GENERATION", gc.by_generation());
  if (brief) return;
  if (gc.has_details()) {
    page.gap();
    add_gc_table(page, "REASON", gc.by_reason());
    page.gap();
  }
  page.line(
      {fmt::format("Pauses: median {}, 99th percentile {}, longest {}", time_text(gc.pause_at_quantile(0.5)),
                   time_text(gc.pause_at_quantile(0.99)), time_text(total.longest_ns))},
      2);
  if (!gc.has_details()) page.line({{"For generations and reasons, record with -e gc.", Style::faint}}, 2);
  add_longest_collections(page, summary, options.limit.value_or(kLongestRows));
}

void add_startup_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const StartupSteps& startup = summary.startup();
  const bool brief = options.view == View::summary;
  const std::vector<const Step*> in_order = startup.in_order();
  const auto only = [&](StepKind kind) {
    std::vector<const Step*> steps = in_order;
    std::erase_if(steps, [&](const Step* step) { return step->kind != kind; });
    return steps;
  };
  if (std::vector<const Step*> methods = only(StepKind::jit); !methods.empty()) {
    const StepTotal jit = startup.total(StepKind::jit);
    page.heading("Compiled methods",
                 fmt::format("{} for {} and {} of code; slowest first", time_text(jit.time_ns),
                             plural(jit.count, "compilation"), format_bytes(jit.code_bytes)));
    std::ranges::stable_sort(methods, std::greater(), &Step::time_ns);
    add_steps(page, summary, methods, "METHOD",
              options.limit.value_or(brief ? kRuntimeSummaryRows : kLongestRows));
  }
  if (brief) return;
  if (startup.empty()) {
    page.gap();
    return page.line({{"Nothing was compiled or loaded, ", Style::warning},
                      "or it was not recorded. hotprobe record --startup -- COMMAND takes all of it."});
  }
  if (const std::vector<const Step*> assemblies = only(StepKind::assembly); !assemblies.empty()) {
    page.heading("Assemblies", fmt::format("{} loaded", format_count(assemblies.size())));
    add_steps(page, summary, assemblies, "ASSEMBLY", options.limit.value_or(SIZE_MAX));
  }
  if (std::vector<const Step*> types = only(StepKind::type); !types.empty()) {
    page.heading("Types",
                 fmt::format("{} for {}; slowest first", time_text(startup.total(StepKind::type).time_ns),
                             plural(types.size(), "type")));
    std::ranges::stable_sort(types, std::greater(), &Step::time_ns);
    add_steps(page, summary, types, "TYPE", options.limit.value_or(kLongestRows));
  }
  page.heading("In order", "each at its first time; -n shows more");
  add_steps(page, summary, in_order, "NAME", options.limit.value_or(kRuntimeViewRows));
}

}  // namespace hotprobe::views

#include "views/heap_view.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"
#include "views/page.h"
#include "views/resident_view.h"
#include "views/tables.h"

namespace hotprobe::views {
namespace {

using namespace hotprobe::heap;
using files::AllocationSite;
using files::HeapReport;

constexpr size_t kDefaultRows = 25;
constexpr size_t kHolderRows = 5;
constexpr size_t kRootRows = 8;
constexpr size_t kPathRows = 5;
constexpr size_t kTypesWithSites = 5;
constexpr size_t kSitesOfType = 3;
constexpr size_t kFramesOfSite = 8;

template <typename T>
std::span<const T> first(const std::vector<T>& rows, size_t limit) {
  return std::span(rows).first(std::min(limit, rows.size()));
}

std::string amount(int64_t objects, int64_t bytes) {
  return fmt::format("{}, {}", plural(objects, "object"), format_bytes(bytes));
}

Cell change(int64_t delta, const std::string& size) {
  if (delta == 0) return {"0", Style::faint};
  return {(delta < 0 ? "-" : "+") + size, delta < 0 ? Style::good : Style::bad};
}

void add_dumps(Page& page, const HeapReport& report) {
  if (report.dumps.size() < 2) return;
  page.heading("Dumps in the trace", "--dump and --base-dump choose by number");
  Table table{{{"DUMP"}, {"AT"}, {"OBJECTS"}, {"SIZE"}, {"", Fit::text}}};
  for (const dotnet::heap::DumpInfo& dump : report.dumps) {
    table.rows.push_back(
        {{std::to_string(dump.number), dump.number == report.dump ? Style::strong : Style::plain},
         format_duration(dump.since_start_ns),
         format_count(dump.objects),
         format_bytes(dump.bytes),
         {dump.problem.empty() ? "" : "incomplete: " + dump.problem, Style::warning}});
  }
  page.table(table);
}

void add_holders(Page& page, const Totals& totals) {
  if (totals.holders.empty()) return;
  page.heading("Holders", "single objects that keep much alive; --why TYPE shows what holds them");
  Table table{{{"RETAINED"}, {"SHARE"}, {"OBJECT", Fit::name}, {"THROUGH", Fit::name}}};
  for (const Holder& holder : first(totals.holders, kHolderRows)) {
    table.rows.push_back(
        {format_bytes(holder.retained),
         format_share(static_cast<double>(holder.retained), static_cast<double>(totals.bytes)),
         {holder.type.name, Style::strong},
         {holder.collection, Style::faint}});
  }
  page.table(table);
}

void add_types(Page& page, const Totals& totals, size_t limit) {
  page.heading("Types", "RETAINED is what these objects alone keep alive");
  Table table{{{"COUNT"}, {"SIZE"}, {"SHARE"}, {"RETAINED"}, {"TYPE", Fit::name}, {"MODULE", Fit::name}}};
  size_t rows = 0;
  for (const TypeTotal& total : totals.types) {
    if (total.type.is_root() || ++rows > limit) continue;
    table.rows.push_back({format_count(total.count),
                          format_bytes(total.bytes),
                          format_share(static_cast<double>(total.bytes), static_cast<double>(totals.bytes)),
                          format_bytes(total.retained),
                          {total.type.name, Style::strong},
                          {total.type.module, Style::faint}});
  }
  page.table(table);
  add_more_line(page, rows, limit);
}

// A collection's own size says little, so the roots point to where the memory is held.
void add_roots(Page& page, const Totals& totals) {
  std::vector<TypeTotal> roots;
  std::ranges::copy_if(totals.types, std::back_inserter(roots),
                       [](const TypeTotal& total) { return total.held > 0; });
  if (roots.empty()) return;
  std::ranges::stable_sort(roots, std::greater(), &TypeTotal::held);
  page.heading("Roots", "by what their objects retain");
  Table table{{{"RETAINED"}, {"ROOT", Fit::name}}};
  for (const TypeTotal& root : first(roots, kRootRows))
    table.rows.push_back({format_bytes(root.held), root.type.name});
  page.table(table);
}

void add_growth(Page& page, const HeapReport& report, size_t limit) {
  page.heading("Growth");
  if (report.growth.empty()) return page.line({"No type changed in count or size."}, 2);
  Table table{{{"SIZE CHANGE"}, {"COUNT CHANGE"}, {"SIZE"}, {"COUNT"}, {"TYPE", Fit::name}}};
  for (const Growth& row : first(report.growth, limit)) {
    table.rows.push_back({change(row.bytes_change(), format_bytes(std::abs(row.bytes_change()))),
                          change(row.count_change(), format_count(std::abs(row.count_change()))),
                          format_bytes(row.bytes),
                          format_count(row.count),
                          {row.name, Style::strong}});
  }
  page.table(table);
  add_more_line(page, report.growth.size(), limit);
}

void add_sites(Page& page, const HeapReport& report) {
  for (const Growth& row : first(report.growth, kTypesWithSites)) {
    const auto sites = report.sites.find(row.name);
    if (sites == report.sites.end()) continue;
    page.heading("Where " + row.name + " was allocated", "between the dumps, whether or not it lived on");
    for (const AllocationSite& site : first(sites->second, kSitesOfType)) {
      page.line({{format_bytes(site.bytes), Style::strong}}, 2);
      for (const std::string& frame : first(site.frames, kFramesOfSite)) page.line({frame}, 4);
    }
  }
}

// "… 7 steps inside Microsoft.Extensions.DependencyInjection", by the module that most of them are from.
std::string describe_internals(std::span<const Path::Step> steps) {
  const auto module_of = [](const Path::Step& step) -> const std::string& { return step.type.module; };
  std::string_view module =
      std::ranges::max_element(steps, {}, [&](const Path::Step& step) {
        const auto count = std::ranges::count(steps, step.type.module, module_of);
        return std::pair(!step.type.module.empty() && !step.type.module.starts_with("System."), count);
      })->type.module;
  if (module.ends_with(".dll")) module.remove_suffix(4);
  const bool is_named = !module.empty() && !module.starts_with("System.Private.");
  return fmt::format("… {} inside {}", plural(steps.size(), "step"), is_named ? module : "the framework");
}

void add_paths(Page& page, const Paths& found, size_t limit) {
  const std::string others =
      found.types.size() > 1 ? " and " + plural(found.types.size() - 1, "other type") : "";
  page.heading("What keeps " + found.types.front() + others + " alive",
               "the shortest path from a root to each object");
  for (const Path& path : first(found.paths, limit)) {
    page.line({{amount(path.count, path.bytes), Style::strong}}, 2);
    const auto is_object = [](const Path::Step& step) { return !step.type.is_root(); };
    // Of the nodes that stand for roots, the last says it all.
    auto step = std::ranges::find_if(path.steps, is_object);
    if (step != path.steps.begin()) --step;
    for (const char* arrow = ""; step != path.steps.end(); ++step, arrow = "→ ") {
      if (step->internal) {
        const auto end = std::ranges::find(step, path.steps.end(), false, &Path::Step::internal);
        page.line({{arrow + describe_internals({step, end}), Style::faint}}, 4);
        step = end - 1;
        continue;
      }
      page.line({{arrow, Style::faint},
                 {step->type.name, is_object(*step) ? Style::plain : Style::accent},
                 {step->repeats ? "  (repeats)" : "", Style::faint}},
                4);
    }
  }
  add_more_line(page, found.paths.size(), limit);
  if (found.unreachable > 0) page.line({"No root reaches " + plural(found.unreachable, "object") + "."}, 2);
}

}  // namespace

std::string heap_page(const HeapReport& report, size_t limit) {
  Page page;
  const Totals& totals = report.totals;
  if (report.base) {
    page.line({{"Base: ", Style::strong},
               report.base_subject,
               "  " + amount(report.base->objects, report.base->bytes)});
  }
  page.line({{"Heap: ", Style::strong}, report.subject, "  " + amount(totals.objects, totals.bytes)});
  const std::vector<uint64_t> parts =
      report.resident && !report.paths ? report.resident->parts : std::vector<uint64_t>();
  const bool is_mostly_native = parts.size() == profile::kMemoryParts && parts[profile::kGcHeap] > 0 &&
                                parts[profile::kNativeHeap] > report.resident->bytes / 2;
  if (is_mostly_native) {
    add_resident_lines(page, *report.resident);
    page.line({{"Most of it lies outside this heap. hotprobe record -e memory shows the stacks under which "
                "it grows.",
                Style::warning}},
              2);
  }
  add_dumps(page, report);
  if (report.base) {
    add_growth(page, report, limit ? limit : kDefaultRows);
    add_sites(page, report);
  }
  if (report.paths) add_paths(page, *report.paths, limit ? limit : kPathRows);
  if (!report.base && !report.paths) {
    add_holders(page, totals);
    add_types(page, totals, limit ? limit : kDefaultRows);
    add_roots(page, totals);
  }
  page.gap();
  if (report.resident && !report.paths && !is_mostly_native) add_resident_lines(page, *report.resident);
  for (const std::string& note : report.notes) page.line({{"Note: " + note, Style::warning}});
  page.line({{"Quality: ", Style::strong},
             fmt::format("the whole graph; {} of the objects stand for roots; no root reaches {}{}",
                         format_count(totals.root_nodes),
                         amount(totals.unreachable_objects, totals.unreachable_bytes),
                         report.pause.duration_ns == 0
                             ? ""
                             : (report.pause.goes_on ? "; still paused after " : "; paused for up to ") +
                                   format_duration(report.pause.duration_ns))});
  return page.text();
}

}  // namespace hotprobe::views

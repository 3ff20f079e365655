#include "views/memory_view.h"

#include <algorithm>

#include "base/text.h"
#include "views/resident_view.h"
#include "views/tables.h"

namespace hotprobe::views {

using namespace analysis;
using namespace profile;

namespace {

constexpr size_t kMemoryCells = 60;
constexpr size_t kBriefGrowthRows = 3;
constexpr size_t kGrowthRows = 20;
constexpr uint64_t kNotableBytes = 16 << 20;

template <typename Point>
std::string chart_of(const Summary& summary, const std::vector<Point>& points) {
  const uint64_t most_bytes = std::ranges::max(points, {}, &Point::bytes).bytes;
  constexpr std::array kBars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::array<std::optional<uint64_t>, kMemoryCells> cells{};
  for (const Point& point : points) {
    const double part = static_cast<double>(point.time_ns - summary.facts().start_ns) /
                        static_cast<double>(summary.duration_ns() + 1);
    auto& cell = cells[static_cast<size_t>(std::clamp(part * kMemoryCells, 0.0, kMemoryCells - 1.0))];
    cell = std::max(cell.value_or(0), point.bytes);
  }
  std::string chart;
  uint64_t bytes = points.front().bytes;
  for (const std::optional<uint64_t>& cell : cells) {
    bytes = cell.value_or(bytes);
    chart += kBars[bytes * kBars.size() / (most_bytes + 1)];
  }
  return chart;
}

void add_resident_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const MemoryCourse& memory = summary.memory();
  const std::vector<Level>& levels = memory.resident().levels();
  page.gap();
  add_resident_lines(page, memory.latest().value_or(ResidentMemory()));
  page.line({{chart_of(summary, levels), Style::accent}}, 2);
  page.line({fmt::format("First {}, last {}", format_bytes(levels.front().bytes),
                         format_bytes(levels.back().bytes))},
            2);
  const std::vector<PageGrowth> growth = growth_by_pages(summary);
  if (growth.empty()) return;
  const size_t limit = options.limit.value_or(options.view == View::summary ? kBriefGrowthRows : kGrowthRows);
  Table table{{{"NEW PAGES"}, {"OF", Fit::text}, {"FIRST TOUCHED IN", Fit::name}}};
  for (const PageGrowth& row : std::span(growth).first(std::min(limit, growth.size()))) {
    table.rows.push_back(
        {format_bytes(row.bytes), row.is_native ? "native heap" : "GC heap",
         row.site.method.empty()
             ? Cell("(none of your code)", Style::faint)
             : Cell(describe_place(row.site.method, row.site.file, row.site.line), Style::accent)});
  }
  page.table(table);
  add_more_line(page, growth.size(), limit);
}

}  // namespace

std::vector<PageGrowth> growth_by_pages(const Summary& summary) {
  std::vector<PageGrowth> rows;
  for (const Expense cost : {Expense::new_native_pages, Expense::new_gc_pages}) {
    for (const auto& [method, amount] : summary.ledger().grouped({cost}, &Charge::method))
      rows.push_back({summary.ledger().site_of({.cost = cost, .method = method}),
                      cost == Expense::new_native_pages, amount.weight});
  }
  std::ranges::stable_sort(rows, std::greater(), &PageGrowth::bytes);
  return rows;
}

std::string describe_memory(uint64_t bytes, uint64_t peak_bytes, std::optional<uint64_t> limit_bytes) {
  return fmt::format("{}{}, peak {}", format_bytes(bytes),
                     limit_bytes ? " of " + format_bytes(*limit_bytes) : "", format_bytes(peak_bytes));
}

std::vector<HotMethod> growth_by_function(const Summary& summary) {
  std::vector<HotMethod> methods = summary.methods(Event::alloc);
  std::erase_if(methods, [](const HotMethod& method) { return method.as_user_leaf.weight == 0; });
  std::ranges::stable_sort(methods, std::greater(),
                           [](const HotMethod& method) { return method.as_user_leaf.weight; });
  return methods;
}

void add_memory_section(Page& page, const Summary& summary, const ViewOptions& options) {
  const std::vector<MemoryPoint>& points = summary.workers().memory();
  const bool brief = options.view == View::summary;
  const bool has_resident = !summary.memory().resident().levels().empty();
  if (has_resident) add_resident_section(page, summary, options);
  if (points.empty() && (brief || has_resident)) return;
  if (points.empty()) {
    page.heading("Memory");
    return page.line({"None was recorded. For .NET, record with -e memory."}, 2);
  }
  const MemoryPoint most = std::ranges::max(points, {}, &MemoryPoint::bytes);
  const uint64_t peak_bytes = std::ranges::max(points, {}, &MemoryPoint::peak_bytes).peak_bytes;
  if (brief && peak_bytes < std::min(kNotableBytes, most.limit_bytes.value_or(UINT64_MAX) / 4)) return;
  page.heading("Memory", "of the worker that uses most");
  page.line({{chart_of(summary, points), Style::accent}}, 2);
  page.line({fmt::format("First {}, last {}, at most {}", format_bytes(points.front().bytes),
                         format_bytes(points.back().bytes),
                         describe_memory(most.bytes, peak_bytes, most.limit_bytes))},
            2);
  const std::vector<HotMethod> methods = growth_by_function(summary);
  if (methods.empty()) return;
  const size_t limit = options.limit.value_or(brief ? kBriefGrowthRows : kGrowthRows);
  Table table{{{"GROWTH"}, {"SHARE"}, {"WHILE THIS RAN", Fit::name}}};
  for (const HotMethod& method : std::span(methods).first(std::min(limit, methods.size()))) {
    const int64_t bytes = method.as_user_leaf.weight;
    table.rows.push_back({format_bytes(bytes), format_share(bytes, summary.total(Event::alloc).weight),
                          method_cell(method.frame)});
  }
  page.table(table);
  add_more_line(page, methods.size(), limit);
}

}  // namespace hotprobe::views

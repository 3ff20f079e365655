#include "views/top_view.h"

#include <algorithm>
#include <cctype>

#include "analysis/busy_methods.h"
#include "views/memory_view.h"
#include "views/tables.h"

namespace hotprobe::views {

using namespace analysis;
using namespace profile;

void TopView::press(char key) {
  switch (std::tolower(static_cast<uint8_t>(key))) {
    case 's':
      by_total_ = !by_total_;
      break;
    case 't':
      threads_only_ = !threads_only_;
      break;
    case 'w':
      event_ = event_ == Event::cpu ? Event::wall : Event::cpu;
      break;
    case 'p':
    case ' ':
      paused_ = paused_ ? std::nullopt : std::optional(live_);
      break;
    case 'r':
      reset();
      break;
    default:
      break;
  }
}

void TopView::reset() {
  live_ = Summary(files::frame_rules(), options_);
  paused_.reset();
}

void TopView::add_keys(Page& page) const {
  std::vector<Cell> cells;
  const auto add = [&](const char* key, const char* meaning) {
    cells.emplace_back(key, Style::inverse);
    cells.emplace_back(fmt::format(" {}  ", meaning), Style::faint);
  };
  add("s", "sort");
  add("t", threads_only_ ? "methods" : "threads");
  add("w", event_ == Event::cpu ? "wall" : "cpu");
  add("p", paused_ ? "resume" : "pause");
  add("r", "reset");
  add("q", "quit");
  if (paused_) cells.emplace_back("PAUSED", Style::warning);
  page.line(cells);
}

void TopView::add_method_table(Page& page, size_t rows) const {
  auto [methods, total, idle] = without_idle(summary().methods(event_), summary().total(event_));
  if (by_total_) {
    std::ranges::stable_sort(methods, std::greater(),
                             [](const HotMethod& method) { return method.total.weight; });
  }
  const std::string idle_remark = idle.weight > 0
                                      ? fmt::format("; workers were idle {} of the time",
                                                    format_share(idle.weight, idle.weight + total.weight))
                                      : "";
  page.heading(fmt::format("Methods by {} time", by_total_ ? "total" : "self"),
               fmt::format("{}: {}{}", to_string(event_), plural(total.samples, "sample"), idle_remark));
  if (methods.empty() && idle.weight == 0)
    page.line({"No samples: " + why_empty(summary().quality(), summary().facts())}, 2);
  add_methods(page, methods, total.weight, Unit::nanoseconds, rows);
}

Page TopView::render(const Terminal& terminal) const {
  constexpr size_t kPlainRows = 28;
  constexpr size_t kTableFrame = 4;  // a gap, a heading, column titles and "… more"
  Page page(terminal);
  if (terminal.rows > 0) add_keys(page);
  if (summary().facts().processes.empty()) {
    page.line({"Collecting samples…"});
    return page;
  }
  add_process_lines(page, summary());
  if (const std::vector<MemoryPoint>& memory = summary().workers().memory(); !memory.empty()) {
    const uint64_t peak_bytes = std::ranges::max(memory, {}, &MemoryPoint::peak_bytes).peak_bytes;
    page.line({"Memory of the largest worker: " +
               describe_memory(memory.back().bytes, peak_bytes, memory.back().limit_bytes)});
  }
  for (const Finding& finding : summary().findings()) page.line({{"! " + finding.title, Style::warning}});
  if (summary().quality().lost > 0)
    page.line({{plural(summary().quality().lost, "sample") + " lost", Style::warning}});

  const auto rows_left = [&](size_t reserved) {
    const size_t used = page.lines().size() + kTableFrame + reserved;
    return std::max(terminal.rows > 0 ? terminal.rows : kPlainRows, used + 1) - used;
  };
  std::vector<const HotThread*> threads = summary().threads().busiest_first();
  std::erase_if(threads, [](const HotThread* row) { return row->thread.ended && row->cpu_ns == 0; });
  if (!threads_only_)
    add_method_table(page, rows_left(kTableFrame + std::min(threads.size(), rows_left(0) / 5)));
  page.heading("Threads");
  add_threads(page, summary(), threads, rows_left(0) + 2);
  return page;
}

}  // namespace hotprobe::views

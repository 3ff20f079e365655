#include "views/call_summary.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/text.h"
#include "views/call_printer.h"
#include "views/page.h"

namespace hotprobe::views {
namespace {

using analysis::CallSummary;
using Row = analysis::CallTotals::Row;

constexpr size_t kRowsOnTerminal = 40;

template <typename Number>
std::string number_if(bool known, Number number) {
  return known ? std::to_string(number) : "null";
}

std::string count_or_blank(uint64_t count) {
  return count == 0 ? "" : format_count(static_cast<int64_t>(count));
}

// Several functions can have one name, such as the code outside any function in each file.
std::vector<std::string> distinct_names(std::span<const Row> rows) {
  std::map<std::string_view, int> uses;
  for (const Row& row : rows) ++uses[row.name];
  std::vector<std::string> names;
  for (const Row& row : rows) {
    const bool needs_file = !row.file.empty() && (row.name == "{main}" || uses[row.name] > 1);
    names.push_back(needs_file ? fmt::format("{} in {}", row.name, base_name(row.file)) : row.name);
  }
  return names;
}

std::vector<Cell> cells_of(const Row& row, bool sampled) {
  if (sampled)
    return {"", "~" + format_duration(row.self_ns), "~" + format_duration(row.total_ns), "", "", "", ""};
  const std::string bound = row.unfinished > 0 ? "≥" : "";
  const bool any_ended = row.finished() > 0;
  return {format_count(static_cast<int64_t>(row.calls)),
          bound + format_call_time(row.self_ns),
          bound + format_call_time(row.total_ns),
          any_ended ? format_call_time(row.mean_ns()) : "",
          any_ended ? format_call_time(row.longest_ns) : "",
          Cell(count_or_blank(row.threw), Style::bad),
          Cell(count_or_blank(row.unfinished), Style::warning)};
}

std::string remark_on(const CallSummary& summary) {
  if (summary.resolution_ns != 0)
    return fmt::format("sampled every {}, which cannot count calls", format_duration(summary.resolution_ns));
  if (summary.dropped == 0) return "";
  return fmt::format("without {} that were dropped", count_or_blank(summary.dropped));
}

}  // namespace

std::string call_summary_json(const CallSummary& summary) {
  const bool exact = summary.resolution_ns == 0;
  std::string text = fmt::format(
      R"({{"sampled":{},"resolution_ns":{},"switch_ns":{},"calls":{},"stays":{},"requests":{},"dropped":{},"rows":[)",
      !exact, summary.resolution_ns, number_if(summary.switch_ns.has_value(), summary.switch_ns.value_or(0)),
      number_if(exact, summary.calls), number_if(!exact, summary.calls), number_if(exact, summary.requests),
      number_if(exact, summary.dropped));
  std::string_view separator = "\n";
  for (const Row& row : summary.rows) {
    const bool has_lengths = exact && row.finished() > 0;
    text += std::exchange(separator, ",\n");
    text += fmt::format(R"({{"name":{},"file":{},"calls":{},"threw":{},"unfinished":{},"total_ns":{},)"
                        R"("self_ns":{},"mean_ns":{},"longest_ns":{}}})",
                        json_string(row.name), json_string(row.file), number_if(exact, row.calls),
                        number_if(exact, row.threw), row.unfinished, row.total_ns, row.self_ns,
                        number_if(has_lengths, row.mean_ns()), number_if(has_lengths, row.longest_ns));
  }
  return text + "]}\n";
}

Result<> print_call_summary(const CallSummary& summary, const std::string& whose) {
  const std::vector<Row>& rows = summary.rows;
  if (rows.empty()) return {};
  const size_t shown =
      Terminal::of_stdout().columns == 0 ? rows.size() : std::min(rows.size(), kRowsOnTerminal);
  const std::vector<std::string> names = distinct_names(rows);
  Table table{{{"Calls"},
               {"Self"},
               {"Total"},
               {"Mean"},
               {"Longest"},
               {"Threw"},
               {"Unfinished"},
               {"Function", Fit::name}}};
  for (size_t index = 0; index < shown; ++index)
    table.rows.emplace_back(cells_of(rows[index], summary.resolution_ns != 0)).emplace_back(names[index]);
  Page page;
  page.heading(whose.empty() ? "Calls by self time" : "Calls by self time, " + whose, remark_on(summary));
  page.table(table);
  if (shown < rows.size())
    page.line({{fmt::format("{} more; a pipe or --json gets them all", rows.size() - shown), Style::faint}});
  return page.print();
}

}  // namespace hotprobe::views

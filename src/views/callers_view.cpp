#include "views/callers_view.h"

#include <algorithm>

#include "analysis/activity.h"
#include "analysis/callers.h"
#include "views/json_views.h"
#include "views/tables.h"

namespace hotprobe::views {

using namespace analysis;
using namespace profile;

namespace {

constexpr double kLeastShownShare = 0.02;
constexpr size_t kRows = 60;
constexpr size_t kPathLines = 8;

// Only a fork indents. A long path without one shows its start, and then only the user's methods.
Table table_of(const CallTree& tree, std::span<const Caller> callers, int64_t total, Unit unit) {
  Table table{{{"SHARE"}, {"AMOUNT"}, {"METHOD", Fit::text}, {"LINE", Fit::name}}};
  struct Level {
    int64_t weight;
    size_t indent, place_in_path;
  };
  std::vector<Level> levels;
  for (const Caller& caller : callers) {
    levels.resize(caller.depth);
    const int64_t weight = caller.tally.weight;
    const bool goes_on = !levels.empty() && levels.back().weight == weight;
    const size_t indent = levels.empty() ? 0 : levels.back().indent + (goes_on ? 0 : 2);
    levels.push_back({weight, indent, goes_on ? levels.back().place_in_path + 1 : 0});
    const Frame& frame = tree.frames()[caller.frame];
    const bool is_shown =
        levels.back().place_in_path < kPathLines || is_user_frame(frame, files::frame_rules());
    Cell name = is_shown ? method_cell(frame) : Cell("…", Style::faint);
    name.text.insert(0, std::string(indent, ' ') + (caller.depth > 0 ? "← " : ""));
    if (!is_shown && table.rows.back()[2].text == name.text) continue;
    table.rows.push_back({goes_on ? "" : format_share(weight, total),
                          goes_on ? "" : format_weight(weight, unit), name, is_shown ? place_of(frame) : ""});
  }
  return table;
}

}  // namespace

void CallersView::add(const Recording& chunk) {
  const std::vector<StackId> nodes = tree_.add(chunk);
  for (const Sample& sample : chunk.samples) {
    NodeTallies& tallies = tallies_[sample.event];
    tallies.resize(tree_.nodes().size());
    tallies[nodes[sample.stack]] += {sample.weight, sample.count};
  }
}

Result<> CallersView::print(const Summary& summary, const std::string& method,
                            const ViewOptions& options) const {
  const Event event = options.method_event(summary);
  const std::vector<Caller> callers =
      tallies_.contains(event) ? callers_of(tree_, tallies_.at(event), methods_named(tree_, method),
                                            options.json ? 0 : kLeastShownShare)
                               : std::vector<Caller>();
  if (callers.empty()) {
    return fail_with_fix(
        fmt::format("no method with {} samples stands out under the name '{}'", to_string(event), method),
        "hotprobe report --view methods lists the names");
  }
  if (options.json) return print_result(callers_json(summary, event, tree_, callers));

  Page page;
  add_process_lines(page, summary);
  page.heading("Callers", fmt::format("{}: shares of the whole recording", to_string(event)));
  Table table = table_of(tree_, callers, summary.total(event).weight, unit_of(summary.facts(), event));
  const size_t rows = table.rows.size(), limit = options.limit.value_or(kRows);
  table.rows.resize(std::min(rows, limit));
  page.table(table);
  add_more_line(page, rows, limit);
  add_quality(page, summary);
  return page.print();
}

}  // namespace hotprobe::views

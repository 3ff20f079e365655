#include "views/diff_view.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"
#include "profile/validate.h"
#include "views/tables.h"

namespace hotprobe::views {
namespace {

using namespace analysis;
using namespace profile;

constexpr size_t kUserCodeRows = 8;

class DiffPage {
 public:
  DiffPage(const Diff& diff, Unit unit) : diff_(diff), unit_(unit) {}

  Result<> print(const DiffSide& before, const DiffSide& after, Event event, size_t limit) {
    add_side("Before: ", before, event);
    add_side("After:  ", after, event);
    page_.line({{"Compared ", Style::strong}, describe_basis(diff_)});
    page_.line({{"Noise: ", Style::strong}, describe_smallest_change(diff_)});
    if (diff_.basis != Basis::share || diff_.scaled_by_cpu) {
      page_.line({{"Overall: ", Style::strong}, change_cell(diff_.overall), describe_overall()});
    }
    add_user_code(std::min(limit, kUserCodeRows));
    page_.heading("Changed methods", "~ marks sampling noise");
    if (std::ranges::all_of(diff_.rows, &MethodDiff::noise))
      page_.line({"Every change is within sampling noise."}, 2);
    add_rows(limit);
    page_.gap();
    page_.line({{"Quality before: ", Style::strong},
                quality_line(before.summary.quality(), before.summary.facts())});
    page_.line(
        {{"Quality after:  ", Style::strong}, quality_line(after.summary.quality(), after.summary.facts())});
    return page_.print();
  }

 private:
  void add_side(const char* title, const DiffSide& side, Event event) {
    const Unit unit = unit_of(side.summary.facts(), event);
    std::string text = format_weight(side.summary.total(event).weight, unit);
    text = unit == Unit::count ? "a total count of " + text : fmt::format("{} of {}", text, to_string(event));
    if (side.summary.duration_ns() > 0) text += " in " + format_duration(side.summary.duration_ns());
    page_.line({{title, Style::strong}, side.path, {"  " + text, Style::faint}});
  }

  std::string describe_overall() const {
    if (diff_.overall.before == 0) return "";
    return fmt::format(" ({:+.1f}%{})", 100 * diff_.overall.delta() / diff_.overall.before,
                       diff_.overall.noise ? ", within sampling noise" : "");
  }

  std::string amount(double weight) const {
    if (!diff_.has_unit) return format_share(weight, diff_.overall.after);
    if (diff_.basis == Basis::request) {
      weight /= static_cast<double>(diff_.requests[1]);
      if (unit_ == Unit::count) return fmt::format("{:.3g}", weight);
    }
    return format_weight(std::llround(std::min(weight, static_cast<double>(kMaxQuantity))), unit_);
  }

  Cell change_cell(const Change& change) const {
    if (std::abs(change.delta()) < 1e-9 * diff_.overall.after) return {"0", Style::faint};
    const std::string text = (change.delta() < 0 ? "-" : "+") + amount(std::abs(change.delta()));
    if (change.noise) return {"~ " + text, Style::faint};
    return {text, change.delta() < 0 ? Style::good : Style::bad};
  }

  static Cell status_cell(const MethodDiff& row, const Change& change) {
    const std::string status = row.presence == Presence::appeared   ? "new"
                               : row.presence == Presence::vanished ? "vanished"
                               : change.noise || change.before == 0
                                   ? ""
                                   : fmt::format("{:+.0f}%", 100 * change.delta() / change.before);
    return {status, row.noise() ? Style::faint : Style::warning};
  }

  // A change in the user's code mostly shows as many small ones in the framework. This sums them by cause.
  void add_user_code(size_t limit) {
    std::vector<const MethodDiff*> changed;
    for (const MethodDiff& row : diff_.rows) {
      if (!row.as_user_leaf.noise) changed.push_back(&row);
    }
    if (std::ranges::all_of(changed,
                            [](auto* row) { return row->as_user_leaf.delta() == row->self.delta(); }))
      return;
    std::ranges::stable_sort(changed, std::greater(),
                             [](auto* row) { return std::abs(row->as_user_leaf.delta()); });
    changed.resize(std::min(limit, changed.size()));
    std::ranges::stable_partition(changed, [](auto* row) { return row->as_user_leaf.delta() > 0; });
    Table table{{{"CHANGE"}, {"BEFORE"}, {"AFTER"}, {"", Fit::text}, {"METHOD", Fit::name}}};
    for (const MethodDiff* row : changed) {
      const Change& change = row->as_user_leaf;
      table.rows.push_back({change_cell(change), amount(change.before), amount(change.after),
                            status_cell(*row, change), method_cell(row->frame)});
    }
    page_.heading("Your code", "each method with the framework and native code that it calls");
    page_.table(table);
  }

  void add_rows(size_t limit) {
    Table table{{{"SELF CHANGE"},
                 {"BEFORE"},
                 {"AFTER"},
                 {"TOTAL CHANGE"},
                 {"", Fit::text},
                 {"METHOD", Fit::name},
                 {"MODULE", Fit::name}}};
    for (const MethodDiff& row : std::span(diff_.rows).first(std::min(limit, diff_.rows.size()))) {
      table.rows.push_back({change_cell(row.self),
                            amount(row.self.before),
                            amount(row.self.after),
                            change_cell(row.total),
                            status_cell(row, row.self.noise ? row.total : row.self),
                            method_cell(row.frame),
                            {row.frame.module, Style::faint}});
    }
    page_.table(table);
    add_more_line(page_, diff_.rows.size(), limit);
  }

  const Diff& diff_;
  Unit unit_;
  Page page_;
};

}  // namespace

Result<> print_diff(const Diff& diff, const DiffSide& before, const DiffSide& after, Event event,
                    size_t limit) {
  return DiffPage(diff, unit_of(after.summary.facts(), event)).print(before, after, event, limit);
}

}  // namespace hotprobe::views

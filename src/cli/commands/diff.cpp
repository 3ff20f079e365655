#include "analysis/diff.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/files/outputs.h"
#include "cli/files/runtime_tables.h"
#include "cli/files/sample_choice.h"
#include "cli/remote/server_query.h"
#include "cli/terminal/messages.h"
#include "cli/views/json_views.h"
#include "cli/views/tables.h"
#include "formats/html.h"
#include "profile/redact.h"
#include "profile/validate.h"

namespace hotprobe::cli {
namespace {

using namespace analysis;
using namespace profile;

constexpr size_t kUserCodeRows = 8;

struct DiffArguments {
  std::string before;
  std::string after;
  std::string output;
  std::string event;
  std::string by;
  SampleChoice choice;
  int limit = 25;
  bool json = false;
  ServerQuery server;
};

struct Side {
  std::string path;
  Summary summary;
  Comparand comparand;
  Merger whole;  // only for the HTML page
};

Result<> load(Side& side, const DiffArguments& arguments, std::optional<Event> event, bool keep_whole) {
  HP_TRY(const Input input, arguments.server.side(side.path, arguments.choice.range));
  HP_CHECK(arguments.choice.read(input, event, [&](Recording&& chunk) -> Result<> {
    side.summary.add(chunk);
    side.comparand.add(chunk);
    warn_of_missing_names(side.path, chunk);
    if (!keep_whole) return {};
    redact(chunk);
    side.whole.add(std::move(chunk));
    return {};
  }));
  return {};
}

Result<Event> common_event(const Side& before, const Side& after) {
  for (const Event event : {Event::cpu, Event::wall, Event::alloc, Event::lock, Event::exception}) {
    if (before.summary.has(event) && after.summary.has(event)) return event;
  }
  for (const Side* side : {&before, &after}) {
    if (side->summary.quality().samples == 0) return fail("{} has no samples to compare", side->path);
  }
  return fail("{} has {} samples and {} has {} samples, which cannot be compared", before.path,
              to_string(before.summary.default_event()), after.path,
              to_string(after.summary.default_event()));
}

class DiffPage {
 public:
  DiffPage(const Diff& diff, Unit unit) : diff_(diff), unit_(unit) {}

  Result<> print(const Side& before, const Side& after, Event event, size_t limit) {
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
  void add_side(const char* title, const Side& side, Event event) {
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
    Table table{{{"CHANGE"}, {"BEFORE"}, {"AFTER"}, {"", Column::Fit::text}, {"METHOD", Column::Fit::name}}};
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
                 {"", Column::Fit::text},
                 {"METHOD", Column::Fit::name},
                 {"MODULE", Column::Fit::name}}};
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

Result<> write_page(AtomicFile& file, const Side& before, const Side& after, Event event,
                    std::optional<Basis> wish) {
  const bool same_name = base_name(before.path) == base_name(after.path);
  const auto subject = [&](const Side& side) {
    return formats::HtmlSubject{&side.whole.merged(),
                                valid_utf8(same_name ? side.path : base_name(side.path)), wish};
  };
  HP_TRY(const std::string page,
         formats::to_html_diff(subject(before), subject(after), frame_rules(), event));
  HP_CHECK(file.write(page));
  HP_CHECK(file.commit());
  print_notice("Saved " + file.path());
  return {};
}

Result<> run_diff(const DiffArguments& arguments) {
  HP_TRY(std::optional<Event> event, parse_event_option(arguments.event));
  HP_TRY(const std::optional<Basis> wish, parse_basis(arguments.by));
  std::optional<AtomicFile> page_file;
  if (!arguments.output.empty()) {
    if (format_for(arguments.output).value_or(Format::folded) != Format::html) {
      return fail_usage("diff writes only .html files, not '{}'", arguments.output);
    }
    HP_TRY(AtomicFile file, AtomicFile::create(arguments.output));
    page_file.emplace(std::move(file));
  }
  Side before{arguments.before, Summary(frame_rules()), Comparand(frame_rules()), Merger()};
  Side after{arguments.after, Summary(frame_rules()), Comparand(frame_rules()), Merger()};
  HP_CHECK(load(before, arguments, event, page_file.has_value()));
  HP_CHECK(load(after, arguments, event, page_file.has_value()));
  if (!event) {
    HP_TRY(event, common_event(before, after));
  }
  for (const Side* side : {&before, &after}) {
    if (!side->summary.has(*event))
      return fail("{} has no {} samples to compare", side->path, to_string(*event));
  }
  HP_TRY(const Basis basis, choose_basis(before.summary.facts(), after.summary.facts(), *event, wish));
  if (page_file) HP_CHECK(write_page(*page_file, before, after, *event, wish));

  const Diff result = diff(before.comparand, after.comparand, *event, basis);
  if (arguments.json) return print_result(diff_json(before.summary, after.summary, *event, result));
  return DiffPage(result, unit_of(after.summary.facts(), *event))
      .print(before, after, *event, arguments.limit);
}

}  // namespace

void add_diff_command(CommandLine& command_line) {
  Command& command = command_line.add("diff", "Show what changed between two recordings");
  const auto arguments = std::make_shared<DiffArguments>();
  command.argument("BEFORE", arguments->before, "A recording, or a profile of another tool");
  command.argument("AFTER", arguments->after,
                   "Another one. With --server, both are like version=2 or 2h..1h");
  command.option("-o,--output", "FILE.html", arguments->output, "Also write a differential flame graph");
  command.option("-e,--event,--events", "EVENT", arguments->event, "The event to compare; by default cpu");
  command.option("--by", "BASIS", arguments->by,
                 "request, share or duration; by default request if both count them, else share");
  command.suggest("--by", "request share duration");
  arguments->choice.add_to(command);
  command.option("-n,--limit", "ROWS", arguments->limit, 1, INT_MAX, "Rows in the table; JSON has them all");
  command.flag("--json", arguments->json, "Print JSON");
  arguments->server.add_to(command);
  command.example(
      "  hotprobe diff monday.hotprobe friday.hotprobe -o change.html\n"
      "  hotprobe diff --server http://localhost:7070 --service shop version=1.4 version=1.5");
  command.run([arguments] { return run_diff(*arguments); });
}

}  // namespace hotprobe::cli

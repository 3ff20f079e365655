#include "analysis/diff.h"

#include <climits>

#include "base/messages.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/sample_choice.h"
#include "cli/flags/server_query.h"
#include "files/outputs.h"
#include "files/runtime_tables.h"
#include "formats/html.h"
#include "profile/redact.h"
#include "views/diff_view.h"
#include "views/json_views.h"
#include "views/page.h"

namespace hotprobe::cli {
namespace {

using namespace analysis;
using namespace files;
using namespace profile;
using namespace views;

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
  return print_diff(result, {before.path, before.summary}, {after.path, after.summary}, *event,
                    arguments.limit);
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

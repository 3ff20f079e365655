#include "base/messages.h"
#include "cli/commands/commands.h"
#include "cli/flags/sample_choice.h"
#include "cli/flags/server_query.h"
#include "files/outputs.h"
#include "profile/redact.h"

namespace hotprobe::cli {
namespace {

using namespace files;

struct ConvertArguments {
  std::string file;
  std::string out;
  std::string event;
  std::string output;
  SampleChoice choice;
  ServerQuery server;
};

ServerQuery::Need need_for(Format format) {
  if (format == Format::folded || format == Format::pprof) return ServerQuery::Need::totals;
  return format == Format::chrome_trace ? ServerQuery::Need::timeline : ServerQuery::Need::timeline_if_cheap;
}

Result<> convert(ConvertArguments arguments) {
  if (!arguments.output.empty() && !arguments.out.empty()) return fail_usage("name either OUT or -o");
  if (!arguments.output.empty()) arguments.out = arguments.output;
  if (arguments.server.is_set() && arguments.out.empty()) std::swap(arguments.file, arguments.out);
  if (arguments.out.empty()) return fail_usage("OUT is required; see hotprobe convert --help");
  HP_TRY(const auto event, parse_event_option(arguments.event));
  HP_TRY(Outputs outputs,
         Outputs::open({arguments.out},
                       {.event = event, .only_event = !arguments.event.contains(','), .live = false}));
  HP_TRY(const Format format, format_for(arguments.out));
  HP_TRY(const Input input, arguments.server.input(arguments.file, arguments.choice.range, need_for(format)));
  bool has_samples = false;
  HP_CHECK(arguments.choice.read(input, event, [&](profile::Recording&& chunk) {
    for (const profile::Sample& sample : chunk.samples)
      has_samples = has_samples || !event || sample.event == event;
    warn_of_missing_names(input.name, chunk);
    profile::redact(chunk);
    return outputs.add(std::move(chunk));
  }));
  if (!has_samples) print_warning(fmt::format("{} has no samples to write", input.name));
  HP_CHECK(outputs.finish());
  for (const std::string& path : outputs.saved()) print_notice("Saved " + path);
  return {};
}

}  // namespace

void add_convert_command(CommandLine& command_line) {
  Command& command = command_line.add("convert", "Write a recording in another format");
  const auto arguments = std::make_shared<ConvertArguments>();
  command.argument("FILE", arguments->file, "A recording, or a profile of another tool");
  command.optional_argument(
      "OUT", arguments->out,
      "Ends in .html, .pprof, .pb.gz, .speedscope.json, .folded, .trace.json or .hotprobe");
  command.option("-o,--output", "FILE", arguments->output, "The same as OUT");
  command.option("-e,--event,--events", "EVENT", arguments->event,
                 "Write only this event, such as cpu or wall; .html and .hotprobe keep all");
  arguments->choice.add_to(command);
  arguments->server.add_to(command);
  command.example(
      "  hotprobe convert app.hotprobe app.html\n  hotprobe convert app.hotprobe wall.folded -e wall\n"
      "  hotprobe convert --server http://localhost:7070 --service shop --from 1h shop.pprof");
  command.run([arguments] { return convert(*arguments); });
}

}  // namespace hotprobe::cli

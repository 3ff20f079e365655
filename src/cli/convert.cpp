#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/messages.h"
#include "cli/outputs.h"

namespace hotprobe::cli {
namespace {

struct ConvertArguments {
  std::string file;
  std::string out;
  std::string event;
  std::vector<std::string> endpoints;
};

Result<> convert(const ConvertArguments& arguments) {
  HP_TRY(const auto event, parse_event_option(arguments.event));
  HP_TRY(Outputs outputs,
         Outputs::open({arguments.out},
                       {.event = event, .only_event = !arguments.event.contains(','), .live = false}));
  bool has_samples = false;
  HP_CHECK(read_input(arguments.file, event, arguments.endpoints, [&](profile::Recording&& chunk) {
    for (const profile::Sample& sample : chunk.samples)
      has_samples = has_samples || !event || sample.event == event;
    warn_of_missing_names(arguments.file, chunk);
    return outputs.add(std::move(chunk));
  }));
  if (!has_samples) print_warning(fmt::format("{} has no samples to write", arguments.file));
  return outputs.finish();
}

}  // namespace

void add_convert_command(CommandLine& command_line) {
  Command& command = command_line.add("convert", "Write a recording in another format");
  const auto arguments = std::make_shared<ConvertArguments>();
  command.argument("FILE", arguments->file, "A .hotprobe, .nettrace, pprof or folded file");
  command.argument("OUT", arguments->out,
                   "Ends in .html, .pprof, .pb.gz, .speedscope.json, .folded, .trace.json or .hotprobe");
  command.option("-e,--event", "EVENT", arguments->event,
                 "Write only this event, such as cpu or wall; .html and .hotprobe keep all");
  command.option("--endpoint", "PATTERN", arguments->endpoints,
                 "PHP: only these requests, such as /cart or 'POST /api/*'");
  command.example(
      "  hotprobe convert app.hotprobe app.html\n  hotprobe convert app.hotprobe wall.folded -e wall");
  command.run([arguments] { return convert(*arguments); });
}

}  // namespace hotprobe::cli

#include "base/messages.h"
#include "cli/commands/commands.h"
#include "cli/flags/sampling_flags.h"
#include "cli/flags/target_flags.h"
#include "views/top_loop.h"

namespace hotprobe::cli {
namespace {

struct TopArguments {
  TargetFlags target;
  SamplingFlags sampling;
  std::string duration;
  std::string interval = "1s";
  bool json = false;
};

Result<> top(runtime::Drivers drivers, const TopArguments& arguments) {
  HP_TRY(const reach::Target target, arguments.target.target(drivers, arguments.json));
  if (target.is_device()) return reach::fail_on_device();
  HP_TRY(const reach::SampleRequest request, arguments.sampling.request());
  HP_TRY(const auto view, views::TopOptions::parse(arguments.duration, arguments.interval,
                                                   arguments.sampling.first_event(), arguments.json));
  catch_stop_signals();
  HP_TRY(const auto sampling, reach::start_sampling(target, request));
  if (!view.on_screen) print_notice(fmt::format("Sampling {}; Ctrl-C stops.", sampling->description()));
  for (const std::string& note : sampling->take_new_notes()) print_warning(note);
  HP_CHECK(views::run_top(*sampling, view));
  return sampling->verdict();
}

}  // namespace

void add_top_command(CommandLine& command_line, runtime::Drivers drivers) {
  Command& command = command_line.add("top", "Watch the hot methods and threads of a running process");
  const auto arguments = std::make_shared<TopArguments>();
  arguments->target.add_target_to(command, /*has_devices=*/false);
  arguments->target.add_spellings_to(command);
  command.option("-d,--duration", "TIME", arguments->duration, "Stop after this long");
  command.option("--interval", "TIME", arguments->interval, "Time between updates (default 1s)");
  arguments->sampling.add_events_to(command);
  arguments->sampling.add_to(command);
  command.flag("--json", arguments->json, "Print one line of JSON for each interval");
  arguments->target.add_pod_options_to(command);
  command.example("  hotprobe top 4711\n  hotprobe top 4711 -d 1m --interval 10s > top.log");
  command.run([drivers, arguments] { return top(drivers, *arguments); });
}

}  // namespace hotprobe::cli

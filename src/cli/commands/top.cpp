#include "capture/own_command.h"
#include "cli/commands/commands.h"
#include "cli/targets/live_target.h"
#include "cli/terminal/messages.h"
#include "cli/views/top_loop.h"

namespace hotprobe::cli {
namespace {

struct TopArguments {
  TargetArguments target;
  SamplingArguments sampling;
  std::string duration;
  std::string interval = "1s";
  bool json = false;
};

Result<> top(runtime::Drivers drivers, const TopArguments& arguments) {
  HP_CHECK(arguments.target.check());
  HP_TRY(const runtime::Options options, arguments.sampling.options());
  HP_TRY(const TopOptions view, TopOptions::parse(arguments.duration, arguments.interval,
                                                  arguments.sampling.first_event(), arguments.json));
  catch_stop_signals();
  HP_TRY(LiveTarget target, arguments.target.resolve(drivers, arguments.json));
  if (target.launch)
    target.subject = capture::with_later_runs(std::move(target.subject), target.launch->pid());
  HP_TRY(const auto capture, capture::Capture::start(target.subject, options));

  if (!view.on_screen) print_notice(fmt::format("Sampling {}; Ctrl-C stops.", describe(target.subject)));
  for (const std::string& note : capture->take_new_notes()) print_warning(note);
  HP_TRY(const profile::Recording facts, run_top(*capture, view));
  if (const auto status = target.launch ? target.launch->exit_status() : std::nullopt)
    print_notice("The command " + describe_exit(*status) + ".");
  return check_left_clean(target, facts);
}

}  // namespace

void add_top_command(CommandLine& command_line, runtime::Drivers drivers) {
  Command& command = command_line.add("top", "Watch the hot methods and threads of a running process");
  const auto arguments = std::make_shared<TopArguments>();
  arguments->target.add_to(command);
  command.option("-d,--duration", "TIME", arguments->duration, "Stop after this long");
  command.option("--interval", "TIME", arguments->interval, "Time between updates (default 1s)");
  arguments->sampling.add_events_to(command);
  arguments->sampling.add_to(command);
  command.flag("--json", arguments->json, "Print one line of JSON for each interval");
  command.example("  hotprobe top 4711\n  hotprobe top 4711 -d 1m --interval 10s > top.log");
  command.run([drivers, arguments] { return top(drivers, *arguments); });
}

}  // namespace hotprobe::cli

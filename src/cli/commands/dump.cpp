#include <map>

#include "base/run_length.h"
#include "cli/commands/commands.h"
#include "cli/flags/own_option.h"
#include "cli/flags/target_flags.h"
#include "files/runtime_tables.h"
#include "reach/dump.h"
#include "views/pod_sections.h"
#include "views/stack_dump.h"
#include "views/thread_dump.h"

namespace hotprobe::cli {
namespace {

struct DumpArguments {
  TargetFlags target;
  reach::DumpRequest request;
  std::string duration = "400ms";
  bool idle = false;
  bool json = false;
};

Result<> dump(runtime::Drivers drivers, DumpArguments& arguments) {
  HP_TRY(const reach::Target target, arguments.target.target(drivers, arguments.json));
  HP_TRY(const RunLength length, RunLength::parse(arguments.duration));
  arguments.request.duration_ns = length.duration_ns;
  catch_stop_signals();

  std::map<reach::Origin, std::string> reports;
  std::map<reach::Origin, analysis::Summary> sampled;
  std::map<reach::Origin, profile::Waits> waits;
  const auto take = [&](const reach::Origin& origin, const reach::DumpRequest::Answer& answer) {
    if (const auto* chunk = std::get_if<profile::Recording>(&answer)) {
      const analysis::SummaryOptions lines{.detail = analysis::CallTree::Detail::lines};
      sampled.try_emplace(origin, files::frame_rules(), lines).first->second.add(*chunk);
    } else if (const auto* read = std::get_if<profile::Waits>(&answer)) {
      waits[origin] = *read;
    } else {
      reports[origin] = views::stack_dump_report(std::get<runtime::DescribedDump>(answer), arguments.json);
    }
    return Result<>();
  };
  Result<> dumped = reach::run(target, arguments.request, {take});
  for (auto& [origin, summary] : sampled) {
    profile::Recording search;
    analysis::add_awaits(search, summary.facts().end_ns, waits[origin].awaits, files::frame_rules());
    summary.add_marks(search);
    reports[origin] = views::thread_dump_report(summary, waits[origin], arguments.idle, arguments.json);
  }

  views::PodSections sections(target.is_several, arguments.json);
  for (const auto& [origin, report] : reports) HP_CHECK(sections.add(origin.pod, origin.container, report));
  HP_CHECK(sections.finish());
  return dumped;
}

}  // namespace

void add_dump_command(CommandLine& command_line, runtime::Drivers drivers) {
  Command& command =
      command_line.add("dump", "Show every thread's stack and pending await now, and diagnose what is stuck");
  command.alias("status");  // as phptrace spells it
  const auto arguments = std::make_shared<DumpArguments>();
  arguments->target.add_target_to(command, /*has_devices=*/false);
  arguments->target.add_spellings_to(command);
  command.option("-d,--duration", "TIME", arguments->duration, "How long to gather evidence (default 400ms)");
  command.flag("--idle", arguments->idle, "Show the stacks of idle threads and awaits too");
  command.flag("--args", arguments->request.stacks.arguments, "PHP: show the arguments of each call");
  command.flag("--native", arguments->request.stacks.native,
               "PHP: show the C frames too; this may pause it briefly");
  add_own_option(command, arguments->request.own);
  command.flag("--json", arguments->json, "Print JSON");
  arguments->target.add_pod_options_to(command);
  command.example("  hotprobe dump 4711\n  hotprobe dump name/php-fpm --args");
  command.run([drivers, arguments] { return dump(drivers, *arguments); });
}

}  // namespace hotprobe::cli


#include <map>

#include "base/stop_signals.h"
#include "cli/commands/commands.h"
#include "cli/flags/target_flags.h"
#include "reach/checkup.h"
#include "views/checkup_view.h"
#include "views/pod_sections.h"
#include "views/process_json.h"

namespace hotprobe::cli {
namespace {

struct DoctorArguments {
  TargetFlags target;
  bool json = false;
};

Result<> doctor(runtime::Drivers drivers, const DoctorArguments& arguments) {
  if (!arguments.target.names_any()) return fail_usage("TARGET is required; see hotprobe doctor --help");
  HP_TRY(const reach::Target target, arguments.target.target(drivers, arguments.json));
  catch_stop_signals();
  std::map<reach::Origin, std::string> reports;
  const auto take = [&](const reach::Origin& origin, const runtime::Checkup& checkup) {
    reports[origin] = arguments.json ? views::checkup_json(checkup) + "\n" : views::checkup_page(checkup);
    return Result<>();
  };
  Result<> checked = reach::run(target, reach::CheckupRequest(), {take});
  views::PodSections sections(target.is_several, arguments.json);
  for (const auto& [origin, report] : reports) HP_CHECK(sections.add(origin.pod, origin.container, report));
  HP_CHECK(sections.finish());
  return checked;
}

}  // namespace

void add_doctor_command(CommandLine& command_line, runtime::Drivers drivers) {
  auto arguments = std::make_shared<DoctorArguments>();
  Command& command = command_line.add("doctor", "Check what works on a process, and say how to fix the rest");
  command.optional_argument("TARGET", arguments->target.name,
                            "A PID, name/NAME, container/ID, android/PACKAGE or ios/DEVICE");
  arguments->target.add_spellings_to(command);
  arguments->target.add_device_options_to(command);
  command.flag("--json", arguments->json, "Print JSON");
  arguments->target.add_pod_options_to(command);
  command.example(
      "  hotprobe doctor 4711\n  hotprobe doctor container/3f2a9c\n  hotprobe doctor "
      "android/com.company.app");
  command.run([drivers, arguments] { return doctor(drivers, *arguments); });
}

}  // namespace hotprobe::cli
